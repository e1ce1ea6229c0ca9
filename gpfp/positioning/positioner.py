"""Positioner: likelihood x priors -> posterior -> fix, one scan at a time or many."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpfp.core.choices import ESTIMATORS, LIKELIHOODS, check_choice
from gpfp.core.errors import InputError
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.positioning.calibrated import Calibrated
from gpfp.positioning.fit_check import FitCheck
from gpfp.positioning.fix_maker import FixMaker
from gpfp.positioning.fixes import Fixes, fix_table, label_columns
from gpfp.positioning.heard import Block, Heard, Matcher
from gpfp.positioning.likelihoods import Gaussian, papers_likelihood
from gpfp.positioning.priors import Footprint, Prior, parse_prior
from gpfp.positioning.tiles import FEWEST_CELLS, SCANS_AT_ONCE, Tiles
from gpfp.readers import Source, read_scans

if TYPE_CHECKING:
    import xarray as xr

# Scans times cells in one step: what stays in a core's cache.
VALUES_A_CHUNK = 2**18


class Positioner:
    """Locates scans on a map. Keep one to locate scans as they arrive: it holds the map's tables.

    The likelihood is by default `calibrated` on a fitted map; on an imported one `histogram` if it has learned
    its mismatch, else `gaussian`. Priors are Prior objects or their names on the command line.
    """

    def __init__(
        self,
        radio_map: RadioMap,
        likelihood: str | None = None,
        estimator: str = "median",
        priors: Sequence[str | Prior] | str | Prior = (),
    ) -> None:
        likelihood = likelihood or (
            "calibrated" if not radio_map.imported else "histogram" if radio_map.mismatch else "gaussian"
        )
        check_choice("the likelihood", likelihood, LIKELIHOODS)
        check_choice("the estimator", estimator, ESTIMATORS)
        self.map, self.calibrated = radio_map, likelihood == "calibrated"
        self.likelihood = Calibrated(radio_map) if self.calibrated else papers_likelihood(radio_map, likelihood)
        self.priors = [parse_prior(p, radio_map) for p in ([priors] if isinstance(priors, str | Prior) else priors)]
        if self.calibrated and not any(type(prior) is Prior for prior in self.priors):
            self.priors.append(Footprint(radio_map.calibration.prior_weights))
        self.cell_priors = [
            np.zeros(len(floor.cells), np.float32)
            + sum(prior.of_cells(radio_map, floor_index) for prior in self.priors)
            for floor_index, floor in enumerate(radio_map.floors)
        ]
        self._scan_priors = [prior for prior in self.priors if type(prior).of_scans is not Prior.of_scans]
        self.floor_indices = [
            floor_index for floor_index, prior in enumerate(self.cell_priors) if prior.max() > -np.inf
        ]
        if not self.floor_indices:
            (x0, y0), (x1, y1) = np.quantile(radio_map.all_cells()[0], [0, 1], 0)
            raise InputError(f"the priors allow no cell of the map, which spans x {x0:g} to {x1:g}, y {y0:g} to {y1:g}")
        self.matcher, self.fit_check = Matcher(radio_map.aps), FitCheck(self.likelihood)
        self._labels = label_columns(radio_map.floor_labels)
        self.fix_maker = FixMaker(radio_map, estimator, self.calibrated)

    def locate(self, scans: Source, **reading: Any) -> pd.DataFrame:
        """One row a scan, in order. `reading` is the options of `read_scans`."""
        survey, known, unknown = self.read(scans, **reading)
        fixes = self.fixes(known)
        return self.table(fixes, survey, known, unknown)

    def posterior(self, scans: Source, **reading: Any) -> "xr.DataArray":
        """Probabilities over (scan, cell), with each cell's x, y, floor and building. NaN for a scan with no fix."""
        import xarray as xr

        known, (cells, floor_index) = self.read(scans, **reading)[1], self.map.all_cells()
        values = np.full((len(known), len(cells)), np.nan, np.float32)
        for rows in self.chunks(known):
            values[rows] = self.probabilities(known.take(rows))
        places = {"x": cells[:, 0], "y": cells[:, 1]} | {
            n: c.to_numpy()[floor_index] for n, c in self.map.floor_labels.items()
        }
        coordinates = {name: ("cell", column) for name, column in places.items()}
        return xr.DataArray(values, coordinates, ("scan", "cell"), name="probability")

    def floor_probabilities(self, scans: Source, **reading: Any) -> pd.DataFrame:
        """One row a scan and one column a floor."""
        known, floor_indices = self.read(scans, **reading)[1], self.map.floor_labels
        starts = self.map.cell_starts[:-1]
        values = np.full((len(known), len(starts)), np.nan)
        for rows in self.chunks(known):
            values[rows] = np.add.reduceat(self.probabilities(known.take(rows)), starts, axis=1)
        names = floor_indices.set_index(list(floor_indices.columns)).index if len(floor_indices.columns) else None
        return pd.DataFrame(values, columns=names)

    def read(self, scans: Source, may_share_nothing: bool = False, **reading: Any) -> tuple[Survey, Heard, Heard]:
        """The scans, and their readings of known and of unknown APs."""
        survey = read_scans(scans, self.map.conventions, **reading)
        if not may_share_nothing:
            self.matcher.check_shared(survey)
        return survey, *self.matcher.split(survey)

    def table(self, fixes: Fixes, scans: Survey, known: Heard, unknown: Heard) -> pd.DataFrame:
        poor = self.fit_check.poor(known, unknown, fixes)
        return fix_table(fixes, scans, (known, unknown), self._labels, self.map.conventions, poor)

    def chunks(self, heard: Heard, least: int = 4) -> list[np.ndarray]:
        """The scans that heard something, in groups that hear alike and so need the same floors and rows."""
        rows = np.flatnonzero(heard.counts)
        size = max(least, VALUES_A_CHUNK // max(len(floor.cells) for floor in self.map.floors))
        if len(rows) > size:
            loudest = heard.rss == np.repeat(np.maximum.reduceat(heard.rss, heard.starts[rows]), heard.counts[rows])
            ap = np.zeros(len(heard), int)
            ap[heard.scan[loudest]] = heard.ap[loudest]
            rows = rows[np.lexsort([ap[rows], self.likelihood.home_floor[ap[rows]]])]
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def log_posterior(self, heard: Heard) -> list[Block]:
        """Up to a constant for each scan. Floors that are ruled out have no block."""
        blocks = self.likelihood.blocks(heard, self.floor_indices)
        for floor_index, scans, values in blocks:
            if self.priors:
                values += self.cell_priors[floor_index]
            for prior in self._scan_priors:
                values += prior.of_scans(self.map, floor_index, heard.take(scans))
        return blocks

    def probabilities(self, heard: Heard) -> np.ndarray:
        """[S, all cells]"""
        values = self.joined(self.log_posterior(heard), len(heard))
        with np.errstate(invalid="ignore"):
            values = np.exp(values - values.max(axis=1, keepdims=True))
        return values / values.sum(axis=1, keepdims=True)

    def joined(self, blocks: Sequence[Block], count: int) -> np.ndarray:
        """[count, all cells]"""
        starts = self.map.cell_starts
        values = np.full((count, starts[-1]), -np.inf, np.float32)
        for floor_index, scans, block in blocks:
            values[scans, starts[floor_index] : starts[floor_index + 1]] = block
        return values

    def fixes(self, heard: Heard) -> Fixes:
        tiles = self._tiles
        fixes, chunks = Fixes.empty(len(heard)), self.chunks(heard, SCANS_AT_ONCE if tiles else 4)

        def locate_chunk(rows: np.ndarray) -> Fixes:
            if tiles is None:
                return self.fix_maker.from_blocks(self.log_posterior(heard.take(rows)), len(rows))
            return self.fix_maker.from_cloud(*tiles.cloud(heard.take(rows), self.fix_maker.depth))

        for rows, part in zip(
            chunks, with_progress(in_threads(locate_chunk, chunks), "Locating", len(chunks), least=20), strict=True
        ):
            fixes.put(rows, part)
        return fixes

    @cached_property
    def _tiles(self) -> Tiles | None:
        likelihood, prior = self.likelihood, self.cell_priors[0]
        suits = len(self.map.floors) == 1 and len(prior) >= FEWEST_CELLS and not self._scan_priors
        if suits and isinstance(likelihood, Gaussian) and likelihood.variance:
            return Tiles(likelihood, likelihood.variance, prior)
        return None


def locate(
    radio_map: RadioMap,
    scans: Source,
    likelihood: str | None = None,
    estimator: str = "median",
    priors: Sequence[str | Prior] | str | Prior = (),
    **reading: Any,
) -> pd.DataFrame:
    """One row a scan: `x`, `y`, its floor, `radius90` and a `status`. See Positioner for the choices."""
    return Positioner(radio_map, likelihood, estimator, priors).locate(scans, **reading)

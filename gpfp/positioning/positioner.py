"""Positioner: likelihood x priors -> posterior -> fix, one scan at a time or many."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpfp.core.choices import ESTIMATORS, LIKELIHOODS, check_choice
from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.survey import Survey
from gpfp.positioning.calibrated import Calibrated
from gpfp.positioning.error_bars import AtFix, ErrorBars
from gpfp.positioning.fix_maker import FixMaker
from gpfp.positioning.fix_table import fix_table, label_columns
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Block, Heard, Matcher
from gpfp.positioning.likelihoods import Gaussian, papers_likelihood
from gpfp.positioning.priors import Prior, only, parse_prior
from gpfp.positioning.tiles import FEWEST_CELLS, SCANS_AT_ONCE, Tiles
from gpfp.readers import Source, read_scans

if TYPE_CHECKING:
    import xarray as xr

# Scans times cells in one step: what stays in a core's cache.
VALUES_A_CHUNK = 2**18


class Positioner:
    """Locates scans on a map. Keep one to locate scans as they arrive: it holds the map's tables.

    Args:
        radio_map: A fitted or imported map, or the path of its file.
        likelihood: ``"calibrated"``, ``"gaussian"``, ``"flat"``, ``"mismatch"`` or ``"histogram"``. By default the
            first on a fitted map; on an imported one the last if it has learned its mismatch, else the second.
        estimator: What the fix is of the posterior: its ``"median"``, its ``"mean"``, or ``"map"`` for its peak.
        priors: One or several, as Prior objects or in their spelling on the command line, such as ``"window:0,0,9,9"``.

    >>> positioner = gpfp.Positioner(radio_map, priors="window:0,0,20,14")
    >>> bool(positioner.locate(test)["x"].max() <= 20)
    True
    """

    def __init__(
        self,
        radio_map: RadioMap | PathLike,
        likelihood: str | None = None,
        estimator: str = "median",
        priors: Sequence[str | Prior] | str | Prior = (),
    ) -> None:
        radio_map = as_map(radio_map)
        imported = "histogram" if radio_map.mismatch else "gaussian"
        likelihood = likelihood or (imported if radio_map.imported else "calibrated")
        check_choice("the likelihood", likelihood, LIKELIHOODS)
        check_choice("the estimator", estimator, ESTIMATORS)
        self.map, self.calibrated = radio_map, likelihood == "calibrated"
        self.places = places = radio_map.at_places if self.calibrated else radio_map
        """The map whose cells the blocks are over. The papers' rules weigh the grid alone."""
        self.likelihood = Calibrated(places) if self.calibrated else papers_likelihood(places, likelihood)
        self.priors = [parse_prior(p, radio_map) for p in ([priors] if isinstance(priors, str | Prior) else priors)]
        self.given_priors = [
            np.zeros(len(floor.cells), np.float32) + sum(prior.of_cells(places, number) for prior in self.priors)
            for number, floor in enumerate(places.floors)
        ]
        has_own = self.calibrated and not any(type(prior) is Prior for prior in self.priors)
        self.own_priors = [
            floor.prior if has_own else only(np.arange(len(floor.cells)) < len(grid.cells))
            for floor, grid in zip(places.floors, radio_map.floors, strict=True)
        ]
        self._scan_priors = [prior for prior in self.priors if type(prior).of_scans is not Prior.of_scans]
        grids = enumerate(zip(self.given_priors, radio_map.floors, strict=True))
        self.floor_indices = [number for number, (prior, grid) in grids if prior[: len(grid.cells)].max() > -np.inf]
        if not self.floor_indices:
            (x0, y0), (x1, y1) = np.quantile(radio_map.all_cells()[0], [0, 1], 0)
            raise InputError(f"the priors allow no cell of the map, which spans x {x0:g} to {x1:g}, y {y0:g} to {y1:g}")
        self.matcher, self.error_bars = Matcher(radio_map.aps), ErrorBars(self.likelihood)
        self._labels = label_columns(radio_map.floor_labels)
        self.fix_maker = FixMaker(places, estimator, self.calibrated)

    def locate(self, scans: Source, **reading: Any) -> pd.DataFrame:
        """The table of `gpfp.locate`.

        Args:
            scans: A path, a DataFrame or a Survey.
            **reading: The options of `read_survey`.
        """
        survey, known, unknown = self.read(scans, **reading)
        fixes = self.fixes(known)
        at_fix = self.error_bars.at_fix(known, fixes)
        if self.calibrated:
            fixes.radius[:] = self.error_bars.radius(known, fixes, at_fix)
        return self.table(fixes, survey, known, unknown, at_fix)

    def posterior(self, scans: Source, **reading: Any) -> "xr.DataArray":
        """Probabilities over (scan, cell), with each cell's x, y, floor and building. NaN for a scan with no fix.

        Args:
            scans: A path, a DataFrame or a Survey.
            **reading: The options of `read_survey`.
        """
        import xarray as xr

        known, (cells, floor_index) = self.read(scans, **reading)[1], self.map.all_cells()
        values = np.full((len(known), len(cells)), np.nan, np.float32)
        for rows in self.chunks(known):
            values[rows] = self.on_cells(self.log_posterior(known.take(rows)), len(rows))
        places = {"x": cells[:, 0], "y": cells[:, 1]} | {
            n: c.to_numpy()[floor_index] for n, c in self.map.floor_labels.items()
        }
        coordinates = {name: ("cell", column) for name, column in places.items()}
        return xr.DataArray(values, coordinates, ("scan", "cell"), name="probability")

    def floor_probabilities(self, scans: Source, **reading: Any) -> pd.DataFrame:
        """One row a scan and one column a floor.

        Args:
            scans: A path, a DataFrame or a Survey.
            **reading: The options of `read_survey`.
        """
        known, labels = self.read(scans, **reading)[1], self.map.floor_labels
        starts = self.map.cell_starts[:-1]
        values = np.full((len(known), len(starts)), np.nan)
        for rows in self.chunks(known):
            values[rows] = np.add.reduceat(
                self.on_cells(self.log_posterior(known.take(rows)), len(rows)), starts, axis=1
            )
        names = labels.set_index(list(labels.columns)).index if len(labels.columns) else None
        return pd.DataFrame(values, columns=names)

    def read(self, scans: Source, may_share_nothing: bool = False, **reading: Any) -> tuple[Survey, Heard, Heard]:
        """The scans, and their readings of known and of unknown APs."""
        survey = read_scans(scans, self.map.conventions, **reading)
        if not may_share_nothing:
            self.matcher.check_shared(survey)
        return survey, *self.matcher.split(survey)

    def table(
        self, fixes: Fixes, scans: Survey, known: Heard, unknown: Heard, at_fix: AtFix | None = None
    ) -> pd.DataFrame:
        doubts = self.error_bars.doubts(known, unknown, fixes, at_fix or self.error_bars.at_fix(known, fixes))
        return fix_table(fixes, scans, (known, unknown), self._labels, self.map.conventions, doubts)

    def chunks(self, heard: Heard, least: int = 4) -> list[np.ndarray]:
        """The scans that heard something, in groups that hear alike and so need the same floors and rows."""
        rows = np.flatnonzero(heard.counts)
        size = max(least, VALUES_A_CHUNK // max(len(floor.cells) for floor in self.places.floors))
        if len(rows) > size:
            loudest = heard.rss == np.repeat(np.maximum.reduceat(heard.rss, heard.starts[rows]), heard.counts[rows])
            ap = np.zeros(len(heard), int)
            ap[heard.scan[loudest]] = heard.ap[loudest]
            rows = rows[np.lexsort([ap[rows], self.likelihood.home_floor[ap[rows]]])]
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def log_evidence(self, heard: Heard) -> list[Block]:
        """The likelihood and the priors that were given. Floors that are ruled out have no block."""
        blocks = self.likelihood.blocks(heard, self.floor_indices)
        for floor_index, scans, values in blocks:
            if self.priors:
                values += self.given_priors[floor_index]
            for prior in self._scan_priors:
                values += prior.of_scans(self.places, floor_index, heard.take(scans))
        return blocks

    def log_posterior(self, heard: Heard, evidence: list[Block] | None = None) -> list[Block]:
        """With the map's own prior, and up to a constant for each scan."""
        blocks = evidence or self.log_evidence(heard)
        return (
            [Block(n, scans, values + self.own_priors[n]) for n, scans, values in blocks] if self.calibrated else blocks
        )

    def on_cells(self, blocks: Sequence[Block], count: int) -> np.ndarray:
        """[count, all cells] probabilities. A place that is not a cell gives its own to the nearest cell."""
        starts, values = self.places.cell_starts, np.full((count, self.places.cell_starts[-1]), -np.inf)
        for floor_index, scans, block in blocks:
            values[scans, starts[floor_index] : starts[floor_index + 1]] = block
        with np.errstate(invalid="ignore"):
            values = np.exp(values - values.max(axis=1, keepdims=True))
        return values / values.sum(axis=1, keepdims=True) @ self._to_cells

    @cached_property
    def _to_cells(self) -> sparse.csr_array:
        from scipy.spatial import KDTree  # slow to import

        floors = zip(self.map.floors, self.places.floors, self.map.cell_starts, strict=False)
        cell = np.concatenate([start + KDTree(grid.cells).query(floor.cells)[1] for grid, floor, start in floors])
        shape = len(cell), self.map.cell_starts[-1]
        return sparse.csr_array((np.ones(len(cell)), cell, np.arange(len(cell) + 1)), shape=shape)

    def fixes(self, heard: Heard) -> Fixes:
        tiles = self._tiles
        fixes, chunks = Fixes.empty(len(heard)), self.chunks(heard, SCANS_AT_ONCE if tiles else 4)

        def locate_chunk(rows: np.ndarray) -> Fixes:
            if tiles is not None:
                return self.fix_maker.from_cloud(*tiles.cloud(heard.take(rows), self.fix_maker.depth))
            evidence = self.log_evidence(part := heard.take(rows))
            found = self.fix_maker.from_blocks(self.log_posterior(part, evidence), len(rows))
            if self.calibrated:
                self.error_bars.look_around(evidence, found)
            return found

        for rows, part in zip(
            chunks, with_progress(in_threads(locate_chunk, chunks), "Locating", len(chunks), least=20), strict=True
        ):
            fixes.put(rows, part)
        return fixes

    @cached_property
    def _tiles(self) -> Tiles | None:
        likelihood, prior = self.likelihood, self.given_priors[0]
        suits = len(self.map.floors) == 1 and len(prior) >= FEWEST_CELLS and not self._scan_priors
        if suits and isinstance(likelihood, Gaussian) and likelihood.variance:
            return Tiles(likelihood, likelihood.variance, prior)
        return None


def locate(
    radio_map: RadioMap | PathLike,
    scans: Source,
    likelihood: str | None = None,
    estimator: str = "median",
    priors: Sequence[str | Prior] | str | Prior = (),
    **reading: Any,
) -> pd.DataFrame:
    """Position each scan: one row a scan, in order, with `x`, `y`, its floor, `radius90` and a `status`.

    Args:
        radio_map: A map, or the path of its file.
        scans: A path, a DataFrame or a Survey. Any positions in it are not used.
        likelihood: As in `Positioner`.
        estimator: As in `Positioner`.
        priors: As in `Positioner`.
        **reading: The options of `read_survey`.

    >>> list(gpfp.locate(radio_map, test).columns[:3])
    ['x', 'y', 'radius90']
    """
    return Positioner(radio_map, likelihood, estimator, priors).locate(scans, **reading)

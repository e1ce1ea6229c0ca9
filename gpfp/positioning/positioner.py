"""Positioner: likelihood x priors -> posterior -> fix, one scan at a time or many."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
from scipy import sparse

from gpfp.core.choices import ESTIMATORS, LIKELIHOODS, check_choice
from gpfp.core.errors import InputError
from gpfp.core.floor_plan import ZoneSource
from gpfp.core.kernels import compiling, is_compiling
from gpfp.core.outputs import PathLike
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.radio_map import RadioMap, as_map, opened_for_locating
from gpfp.core.survey import Survey
from gpfp.positioning.calibrated import Calibrated
from gpfp.positioning.error_bars import AtFix, ErrorBars
from gpfp.positioning.fix_maker import FixMaker
from gpfp.positioning.fix_record import fix_record
from gpfp.positioning.fix_table import fix_table, label_columns
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Block, Heard, Matcher
from gpfp.positioning.likelihoods import Gaussian, Likelihood, papers_likelihood
from gpfp.positioning.priors import Prior, only, parse_prior
from gpfp.positioning.search import Search
from gpfp.positioning.silent_aps import mention_silent_aps
from gpfp.positioning.tiles import FEWEST_CELLS, Tiles
from gpfp.readers import Source, read_scan, read_scans
from gpfp.readers.one_scan import ONE_SCAN, OneScan

if TYPE_CHECKING:
    import xarray as xr

# Scans times cells in one step: what stays in a core's cache.
VALUES_A_CHUNK = 2**18
# The fewest scans in one step, for the searches that skip most cells.
SCANS_AT_ONCE = 64
# A call of `locate` with no more scans than this is over before Numba would have loaded.
FEW_SCANS = 100


class Positioner:
    """Locates scans on a map. Keep one to locate scans as they arrive: it holds the map's tables.

    Args:
        radio_map: A fitted or imported map, or the path of its file.
        likelihood: ``"calibrated"``, ``"gaussian"``, ``"flat"``, ``"mismatch"`` or ``"histogram"``. By default the
            first on a fitted map; on an imported one the last if it has learned its mismatch, else the second.
        estimator: What the fix is of the posterior: its ``"median"``, its ``"mean"``, or ``"map"`` for its peak.
        priors: One or several, as Prior objects or in their spelling on the command line, such as ``"window:0,0,9,9"``.
        zones: Named polygons, which give each fix a `zone` and a `zone_probability`: the path of GeoJSON, or a dict
            of corners or Shapely polygons by name or by (floor, name). By default the rooms of the map's floor plans.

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
        zones: ZoneSource | None = None,
    ) -> None:
        radio_map = as_map(radio_map)
        imported = "histogram" if radio_map.mismatch else "gaussian"
        likelihood = likelihood or (imported if radio_map.imported else "calibrated")
        check_choice("the likelihood", likelihood, LIKELIHOODS)
        check_choice("the estimator", estimator, ESTIMATORS)
        self.map, self.calibrated = radio_map, likelihood == "calibrated"
        self.places = places = radio_map.at_places if self.calibrated else radio_map
        """The map whose cells the blocks are over. The papers' rules weigh the grid alone."""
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
        self.scan_priors = [prior for prior in self.priors if type(prior).of_scans is not Prior.of_scans]
        grids = enumerate(zip(self.given_priors, radio_map.floors, strict=True))
        self.floor_indices = [number for number, (prior, grid) in grids if prior[: len(grid.cells)].max() > -np.inf]
        if not self.floor_indices:
            (x0, y0), (x1, y1) = np.quantile(radio_map.all_cells()[0], [0, 1], 0)
            raise InputError(f"the priors allow no cell of the map, which spans x {x0:g} to {x1:g}, y {y0:g} to {y1:g}")
        self.likelihood: Likelihood
        self._search = None
        if self.calibrated:
            self.likelihood = Calibrated(places, lambda floor_index: self._priors_on(floor_index)[0])
            self._search = Search(self.likelihood, self._priors_on, self.scan_priors, exact=estimator == "map")
        else:
            self.likelihood = papers_likelihood(places, likelihood)
        self.matcher, self.error_bars = Matcher(radio_map.aps), ErrorBars(self.likelihood)
        self._labels = label_columns(radio_map.floor_labels)
        self.fix_maker, self._zone_source = FixMaker(places, estimator, self.calibrated), zones
        self.zones = None
        if zones is not None or any(floor.plan and floor.plan.rooms for floor in radio_map.floors):
            from gpfp.positioning.zones import Zones  # Shapely is slow to import

            self.zones = Zones(radio_map, zones)

    def _priors_on(self, floor_index: int) -> tuple[np.ndarray, np.ndarray]:
        """[C] each: the prior of the fix, and the open prior of its radius."""
        given = self.given_priors[floor_index]
        return given + self.own_priors[floor_index], given + self.error_bars.open_prior(floor_index)

    @overload
    def locate(self, scans: Mapping[Any, Any]) -> dict[str, Any]: ...

    @overload
    def locate(self, scans: Source, **reading: Any) -> pd.DataFrame: ...

    def locate(self, scans: Any, **reading: Any) -> Any:
        """The table of `gpfp.locate`; for one scan, its row as a dict.

        Args:
            scans: A path, a DataFrame or a Survey; or one scan, as a dict or a Series of readings in dBm by AP name.
            **reading: The options of `read_survey`, for a table.

        >>> gpfp.Positioner(radio_map).locate({"ap_1": -61, "ap_2": -74})["aps_used"]
        2
        """
        if isinstance(scans, ONE_SCAN):
            if reading:
                raise InputError(f"one scan is read as the map's survey was, so it takes no {', '.join(reading)}")
            scan, known, unknown = self.read_one(scans)
            fix = self.fixes_from(known) if len(known.ap) else Fixes.empty(1)
            return self.record(fix, scan, known, unknown, self.add_radii(known, fix))
        return self.locate_read(*self.read(scans, **reading))

    def locate_read(self, survey: Survey, known: Heard, unknown: Heard) -> pd.DataFrame:
        """`locate` for what `read` gives."""
        positioner = self.suited_to(survey)
        fixes = positioner.fixes(known)
        mention_silent_aps(positioner.places, known, fixes)
        return self.table(fixes, survey, known, unknown, positioner.add_radii(known, fixes))

    def suited_to(self, scans: Survey) -> "Positioner":
        """This one, unless the scans may leave out APs that they heard and the map does not expect that."""
        expected = self.map.conventions.absence_is_silence and self.calibrated
        return self._for_partial_scans if expected and not scans.conventions.absence_is_silence else self

    @cached_property
    def _for_partial_scans(self) -> "Positioner":
        radio_map = replace(self.map, conventions=replace(self.map.conventions, absence_is_silence=False))
        return Positioner(radio_map, "calibrated", self.fix_maker.estimator, self.priors, self._zone_source)

    def add_radii(self, heard: Heard, fixes: Fixes) -> AtFix:
        """Gives single fixes their radii, and says how the scans agree with the map there."""
        at_fix = self.error_bars.at_fix(heard, fixes)
        if self.calibrated:
            fixes.radius[:] = self.error_bars.radius(heard, fixes, at_fix)
        return at_fix

    def posterior(self, scans: Source, **reading: Any) -> "xr.DataArray":
        """Probabilities over (scan, cell), with each cell's x, y, floor and building. NaN for a scan with no fix.

        Args:
            scans: A path, a DataFrame or a Survey.
            **reading: The options of `read_survey`.
        """
        import xarray as xr

        (survey, known, _), (cells, floor_index) = self.read(scans, **reading), self.map.all_cells()
        values = np.full((len(known), len(cells)), np.nan, np.float32)
        for rows in self.chunks(known):
            values[rows] = self.on_cells(self.suited_to(survey).log_posterior(known.take(rows)), len(rows))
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
        (survey, known, _), labels = self.read(scans, **reading), self.map.floor_labels
        starts = self.map.cell_starts[:-1]
        values = np.full((len(known), len(starts)), np.nan)
        for rows in self.chunks(known):
            values[rows] = np.add.reduceat(
                self.on_cells(self.suited_to(survey).log_posterior(known.take(rows)), len(rows)), starts, axis=1
            )
        names = labels.set_index(list(labels.columns)).index if len(labels.columns) else None
        return pd.DataFrame(values, columns=names)

    def read(self, scans: Source, may_share_nothing: bool = False, **reading: Any) -> tuple[Survey, Heard, Heard]:
        """The scans, and their readings of known and of unknown APs."""
        survey = read_scans(scans, self.map.conventions, **reading)
        if not may_share_nothing:
            self.matcher.check_shared(survey)
        return survey, *self.matcher.split(survey)

    def read_one(self, scan: Mapping[Any, Any] | pd.Series, time: Any = None) -> tuple[OneScan, Heard, Heard]:
        """`read` for one scan."""
        one = read_scan(scan, self.map.conventions, time, self.matcher.numbers)
        return one, *self.matcher.split_one(one)

    def record(
        self, fix: Fixes, scan: OneScan, known: Heard, unknown: Heard, at_fix: AtFix | None = None
    ) -> dict[str, Any]:
        """`table` for one scan."""
        doubts = self.error_bars.doubts(known, unknown, fix, at_fix or self.error_bars.at_fix(known, fix))
        record = fix_record(fix, scan, (known, unknown), self.map, int(doubts[0]))
        return record | self.zones.record(fix) if self.zones else record

    def table(
        self, fixes: Fixes, scans: Survey, known: Heard, unknown: Heard, at_fix: AtFix | None = None
    ) -> pd.DataFrame:
        doubts = self.error_bars.doubts(known, unknown, fixes, at_fix or self.error_bars.at_fix(known, fixes))
        table = fix_table(fixes, scans, (known, unknown), self._labels, self.map.conventions, doubts)
        return table.assign(**self.zones.columns(fixes)) if self.zones else table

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

    def log_likelihood(self, heard: Heard, with_patterns: bool = False) -> list[Block]:
        """What each scan of a walk adds: the likelihood, and the priors that depend on the scan.

        Floors that are ruled out have no block.
        """
        blocks = self.likelihood.blocks(heard, self.floor_indices, with_patterns)
        for block, prior in product(blocks, self.scan_priors):
            block.values[:] += prior.of_scans(self.places, block.floor_index, heard.take(block.scans))
        return blocks

    def log_posterior(self, heard: Heard) -> list[Block]:
        """At every place, and up to a constant for each scan."""
        return self._with_priors(self.log_likelihood(heard, with_patterns=True))

    def _with_priors(self, blocks: list[Block]) -> list[Block]:
        if not self.priors and not self.calibrated:
            return blocks
        priors = (self.given_priors[block.floor_index] + self.own_priors[block.floor_index] for block in blocks)
        return [block._replace(values=block.values + prior) for block, prior in zip(blocks, priors, strict=True)]

    def on_cells(self, blocks: Sequence[Block], count: int) -> np.ndarray:
        """[count, all cells] probabilities. A place that is not a cell gives its own to the nearest cell."""
        starts, values = self.places.cell_starts, np.full((count, self.places.cell_starts[-1]), -np.inf)
        for block in blocks:
            values[block.scans, starts[block.floor_index] : starts[block.floor_index + 1]] = block.values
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
        skips_cells = self._tiles is not None or (self._search is not None and not self._search.exact)
        fixes, chunks = Fixes.empty(len(heard)), self.chunks(heard, SCANS_AT_ONCE if skips_cells else 4)
        parts = (in_threads if is_compiling() else map)(lambda rows: self.fixes_from(heard.take(rows)), chunks)
        for rows, part in zip(chunks, with_progress(parts, "Locating", len(chunks), least=20), strict=True):
            fixes.put(rows, part)
        return fixes

    def fixes_from(self, heard: Heard, likelihood: list[Block] | None = None) -> Fixes:
        """`fixes` for a few scans that all heard something. The papers' rules can use their `log_likelihood`."""
        if self._search is not None:
            posteriors = self._search.posteriors(heard, self.floor_indices)
            fixes = self.fix_maker.from_blocks([block for block, _ in posteriors], len(heard))
            self.error_bars.look_around(posteriors, fixes)
            return fixes
        if self._tiles is not None and likelihood is None:
            return self.fix_maker.from_cloud(self._tiles.cloud(heard, self.fix_maker.depth))
        return self.fix_maker.from_blocks(self._with_priors(likelihood or self.log_likelihood(heard)), len(heard))

    @cached_property
    def _tiles(self) -> Tiles | None:
        likelihood, prior = self.likelihood, self.given_priors[0]
        suits = len(self.map.floors) == 1 and len(prior) >= FEWEST_CELLS and not self.scan_priors
        if suits and isinstance(likelihood, Gaussian) and likelihood.variance:
            return Tiles(likelihood, likelihood.variance, prior)
        return None


def locate(
    radio_map: RadioMap | PathLike,
    scans: Source,
    likelihood: str | None = None,
    estimator: str = "median",
    priors: Sequence[str | Prior] | str | Prior = (),
    zones: ZoneSource | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Position each scan: one row a scan, in order, with `x`, `y`, its floor, `radius90` and a `status`.

    Args:
        radio_map: A map, or the path of its file.
        scans: A path, a DataFrame or a Survey. Any positions in it are not used.
        likelihood: As in `Positioner`.
        estimator: As in `Positioner`.
        priors: As in `Positioner`.
        zones: As in `Positioner`.
        **reading: The options of `read_survey`.

    >>> list(gpfp.locate(radio_map, test).columns[:3])
    ['x', 'y', 'radius90']
    """
    with opened_for_locating(radio_map) as opened:
        positioner = Positioner(opened, likelihood, estimator, priors, zones)
        if isinstance(scans, ONE_SCAN):
            with compiling(False):
                return positioner.locate(scans, **reading)
        survey, known, unknown = positioner.read(scans, **reading)
        with compiling(len(survey) > FEW_SCANS):
            return positioner.locate_read(survey, known, unknown)

"""Chain: all that the walks on one map share, and the way from scans to likelihoods and from beliefs to fixes."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpfp.core.choices import check_positive
from gpfp.core.floor_plan import ZoneSource
from gpfp.core.parallel import in_threads
from gpfp.core.radio_map import RadioMap
from gpfp.core.repeats import FEWEST_APS_OF_A_COPY
from gpfp.core.walking import OdometryCalibration
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Block, Heard
from gpfp.positioning.positioner import Positioner
from gpfp.positioning.priors import Prior
from gpfp.tracking import weighing
from gpfp.tracking.filtering import LEAST_LIKELIHOOD, Context, Likelihood
from gpfp.tracking.lattice import Lattice
from gpfp.tracking.motion import Motion, speeds_to_try

CHAINS_KEPT = 8
"""For one map, with different choices."""
NOTABLE_REST = 0.01
"""A walker who may be anywhere with more than this probability is looked for everywhere."""
NEAR_RATIO = 0.05
"""Otherwise only where it is this likely, relative to the prior."""


class OnFloor(NamedTuple):
    floor_index: int
    places: np.ndarray | slice
    values: np.ndarray
    """[places] log likelihoods, of which the scan's best is 0."""


class Look(NamedTuple):
    """One scan, weighed against the map."""

    floors: list[OnFloor]
    single: Fixes | None
    """Its fix by `locate`, if it was weighed everywhere."""
    beyond: bool = False
    """Whether that fix may be beyond the survey. Without one, whether the best of the places is in the outskirts."""
    odd: bool = False
    """Whether it did not seem to be from near the walker."""


def shared_chain(
    radio_map: RadioMap,
    speed: float | None = None,
    likelihood: str | None = None,
    estimator: str = "median",
    priors: Sequence[str | Prior] | str | Prior = (),
    zones: ZoneSource | None = None,
) -> "Chain":
    """The map's chain for these choices, made when they are first asked for."""
    check_positive("the speed", speed)
    priors = [priors] if isinstance(priors, str | Prior) else list(priors)
    # The chain holds its priors, so their ids are not used again.
    key: tuple = speed, likelihood, estimator, *(prior if isinstance(prior, str) else id(prior) for prior in priors)
    if zones is not None:
        from gpfp.readers.zones import zones_key  # Shapely is slow to import

        key += (zones_key(zones),)
    chains = radio_map.shared.setdefault(Chain, {})
    if (chain := chains.get(key)) is None:
        if len(chains) >= CHAINS_KEPT:
            chains.clear()
        chain = chains[key] = Chain(Positioner(radio_map, likelihood, estimator, priors, zones), speed)
    return chain


def part_of(fixes: Fixes, rows: np.ndarray | slice) -> Fixes:
    return Fixes(**{name: column[rows] for name, column in vars(fixes).items()})


def signature(heard: Heard) -> int | None:
    """The same for one scan and for a phone's cached copy of it, which is no news."""
    return zlib.crc32(heard.ap.tobytes() + heard.rss.tobytes()) if len(heard.ap) >= FEWEST_APS_OF_A_COPY else None


class Chain:
    def __init__(self, positioner: Positioner, speed: float | None) -> None:
        self.positioner, self.lattice = positioner, Lattice(positioner)
        self.tuning, self.calibration = positioner.map.tuning.walk, positioner.map.calibration.walks
        self._speeds, self._odds = speeds_to_try(self.lattice, self.tuning, self.calibration.speed)
        if speed:
            self._speeds, self._odds = np.array([float(speed)]), np.ones(1)
        self.motion = Motion(self.lattice, self.tuning, self._speeds, self._odds)
        self._is_point = [(floor.area == 0).astype(np.float32) for floor in positioner.places.floors]

    def odometric_motion(self, calibration: OdometryCalibration, live: bool = False) -> Motion:
        blur = (self.tuning.live_odometry_blur if live else self.tuning.odometry_blur) * self.lattice.usual_error
        return Motion(self.lattice, self.tuning, self._speeds, self._odds, calibration, blur)

    @cached_property
    def live_odometric_motion(self) -> Motion:
        return self.odometric_motion(self.calibration.odometry or OdometryCalibration(), live=True)

    @cached_property
    def fingerprint(self) -> int:
        """Equal for chains that can take over each other's beliefs."""
        parts = self.lattice.neighbours, self.lattice.pitch, self.motion.velocities.round(6)
        return zlib.crc32(b"".join(part.tobytes() for part in parts) + "\n".join(self.positioner.map.aps).encode())

    def looks(self, heard: Heard) -> list[Look | None]:
        """For each scan. None for one that heard nothing, or that the priors allow nowhere."""
        positioner = self.positioner
        looks: list[Look | None] = [None] * len(heard)

        def weigh(rows: np.ndarray) -> None:
            blocks = positioner.log_likelihood(part := heard.take(rows))
            fixes, floors = positioner.fixes_from(part, blocks), [[] for _ in rows]  # type: ignore[var-annotated]
            positioner.add_radii(part, fixes)
            beyond = (positioner.error_bars.doubt(fixes) > 1).tolist()
            for floor_index, scans, values, *_ in blocks:
                ruled_out = self.lattice.place_priors[floor_index] == -np.inf
                for scan, row in zip(scans, np.where(ruled_out, -np.inf, values), strict=True):
                    floors[scan].append((floor_index, row))
            for scan in np.flatnonzero(fixes.floor_index >= 0):
                best = max(row.max() for _, row in floors[scan])
                on_floors = [OnFloor(floor_index, slice(None), row - best) for floor_index, row in floors[scan]]
                looks[rows[scan]] = Look(on_floors, part_of(fixes, slice(scan, scan + 1)), beyond[scan])

        list(in_threads(weigh, positioner.chunks(heard)))
        return looks

    def look_near(self, heard: Heard, known: Context) -> Look | None:
        """One scan, weighed only where the walker may be. None unless that is a small part of one floor."""
        lattice = self.lattice
        if known.rest > NOTABLE_REST or not len(known.nodes) or self.positioner.scan_priors:
            return None
        floor_index = int(lattice.floors_of(known.nodes[known.ratios.argmax()]))
        ratios = self._on_floor(known, floor_index)
        prior = lattice.prior[lattice.starts[floor_index] : lattice.starts[floor_index + 1]]
        if np.einsum("n,n->", ratios, prior) < 0.9:  # BLAS would wake its threads on a large floor
            return None
        places = (ratios > NEAR_RATIO).take(lattice.node_of_place[floor_index]).nonzero()[0]
        if not 0 < 4 * len(places) < len(lattice.node_of_place[floor_index]):
            return None
        values = self.positioner.likelihood.near(heard, floor_index, places)
        best = values.argmax()
        # A best place at the fringe suggests a better one beyond it.
        odd = ratios[lattice.node_of_place[floor_index][places[best]]] < 10 * NEAR_RATIO
        beyond = self.positioner.places.floors[floor_index].in_outskirts[places[best]]
        return Look([OnFloor(floor_index, places, values - values[best])], None, bool(beyond), bool(odd))

    def likelihood(self, look: Look, worth: float, motion: Motion) -> Likelihood:
        """A scan's likelihood at the nodes, to the power of its worth."""
        lattice, odometric, parts = self.lattice, motion is not self.motion, []
        for floor_index, places, log_likelihood in look.floors:
            of_places = lattice.place_shares[floor_index][places], lattice.node_of_place[floor_index][places]
            floor = lattice.starts[floor_index], lattice.starts[floor_index + 1]
            parts.append(weighing.at_nodes(log_likelihood, 1.0 if odometric else worth, *of_places, *floor))
        at, likelihood = map(np.concatenate, zip(*parts, strict=True))
        if odometric:
            likelihood = motion.blurred(at, likelihood)
            likelihood = (likelihood / likelihood.max() + LEAST_LIKELIHOOD).astype(float) ** worth
        return Likelihood(at, likelihood + LEAST_LIKELIHOOD)

    def fix(self, known: Context, look: Look | None, worth: float, motion: Motion) -> Fixes:
        """From the prior, what other scans say, and this scan to the power of its worth."""
        lattice, weight, blocks = self.lattice, self.tuning.context_weight, []
        floors = look.floors if look else [OnFloor(n, slice(None), np.zeros(1)) for n in self._floors(known)]
        if motion is not self.motion:
            weight = 1.0  # the blur has allowed for the map's error
            if look:
                blurred = Context(*self.likelihood(look, worth, motion), LEAST_LIKELIHOOD, known.modes)
                floors, worth = [self._at_places(blurred, floor.floor_index) for floor in floors], 1
        # The prior's weight on the survey's own points is for one who has stopped, or of whom nothing is known.
        stopped = known.modes[(motion.speeds < self.tuning.walking_speed / 6) & (motion.gains == 0)].sum()
        of_point = np.float32(np.log(min(stopped + known.rest, 1) + 1e-9))
        for floor_index, places, values in floors:
            posterior = (
                weight * self._at_places(known, floor_index, places).values
                + worth * values
                + lattice.place_priors[floor_index][places]
                + of_point * self._is_point[floor_index][places]
            ).astype(np.float32, copy=False)
            if not isinstance(places, slice):
                return self.positioner.fix_maker.from_places(floor_index, places, posterior)
            blocks.append(Block(floor_index, np.zeros(1, int), posterior[None]))
        return self.positioner.fix_maker.from_blocks(blocks, 1)

    def _floors(self, known: Context) -> list[int]:
        """The floors that the walker may be on."""
        if known.rest > NOTABLE_REST:
            return self.positioner.floor_indices
        return np.unique(self.lattice.floors_of(known.nodes)).tolist()

    def _at_places(self, known: Context, floor_index: int, places: np.ndarray | slice = slice(None)) -> OnFloor:
        ratios = self._on_floor(known, floor_index)[self.lattice.node_of_place[floor_index][places]]
        return OnFloor(floor_index, places, np.log(ratios + np.float32(1e-30)))

    def _on_floor(self, known: Context, floor_index: int) -> np.ndarray:
        """[the floor's nodes] ratios."""
        first, last = self.lattice.starts[floor_index : floor_index + 2]
        ratios, here = np.zeros(last - first, np.float32), (known.nodes >= first) & (known.nodes < last)
        ratios.put(known.nodes[here] - first, known.ratios[here])
        return ratios + np.float32(known.rest)

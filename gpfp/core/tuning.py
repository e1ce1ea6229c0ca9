"""The constants that were chosen by experiment, and not derived or learned from the survey at hand.

A map keeps the tuning that it was fitted with. For an ablation, fit with another::

    tuning = gpfp.Tuning(scan=ScanTuning(strong_bonus=0))
    radio_map = gpfp.fit(survey, tuning=tuning)
"""

from dataclasses import dataclass, field

from gpfp.core.walking import WalkTuning


@dataclass(frozen=True)
class SurveyTuning:
    """From a survey to maps. A floor's size is the diagonal of its surveyed area."""

    point_radius: float = 1 / 450
    """Scans within this share of the floor's size, or within a wavelength, are repeats at one point."""
    widest_gap: float = 1 / 4
    """The grid spans gaps in the survey up to this share of the floor's size, or three spacings if that is more."""
    grid_margin: float = 1 / 40
    """It reaches this share of the size beyond the survey."""
    outskirts: float = 0.4
    """Beyond the grid, a coarse lattice reaches this share of the size from the building's survey."""
    weak_share: float = 0.02
    """The edge of hearing is the level below which this share of the readings lie."""
    detection_reach: float = 0.3
    """Detection rates are averaged over this share of the local spacing of the points."""
    detection_from_level: float = 0.3
    """The weight of the rate that the AP's level implies, beside that average."""
    twin_variance: float = 25.0
    """Two BSSIDs whose readings differ by this mean square, in dB², are 1/e one radio."""
    remove_gains: bool = True
    """Whether a model that asks for it gets readings without the gains of phones and scans."""


@dataclass(frozen=True)
class ModelTuning:
    """The default model's search for a path-loss law, its drift, and its local scale of the variance."""

    exponent: float = 2.8
    """The usual path-loss exponent."""
    exponent_sd: float = 1.0
    """The standard deviation of its prior."""
    height: float = 2.5
    """An AP's usual distance from the plane of the survey, in metres."""
    shadowing: float = 6.0
    """How far readings lie from the law, in dB."""
    independent_points: int = 5
    """Beyond this many points, more and more of them share their shadowing."""
    silence_weight: float = 0.3
    """A point where the AP was not heard, nor nearby, counts as this much of a reading at the edge of hearing."""
    most_drift: float = 9.0
    """Another day and phone add at most this to a reading's variance, in dB²."""
    scale_reach: float = 2.0
    """The scale is averaged over this many local spacings."""
    ap_shrinkage: float = 8.0
    """An AP's overall scale is drawn towards 1 as if by this many points."""
    largest_misfit: float = 12.0
    """No point's squared error counts as more than this many times what was expected."""


@dataclass(frozen=True)
class ScanTuning:
    """The calibrated likelihood. `gpfp.positioning.calibrated` has its equation."""

    sharpness: float = 2.7
    """The power of the likelihood, before it is divided by the root of the number of radios heard."""
    survey_weight: float = 3.0
    """On the map's uncertainty, which does not average out over APs as noise does."""
    least_variance: float = 6.0
    """Added to every reading's variance, in dB²."""
    tail_freedom: float = 6.0
    """The degrees of freedom of the Student t that a scan's readings share."""
    other_gain_variance: float = 70.0
    """Of the gain of a phone that is not the survey's, in dB²."""
    stray_rate: float = 0.06
    """Added to every detection rate, so that an AP may be heard where the survey never heard it."""
    count_shape: float = 8.0
    """The Gamma shape of the factor by which a scan hears more or fewer APs than the survey did."""
    threshold_softness: float = 5.0
    """A level passes the scan's weakest reading with a logistic probability of this scale, in dB."""
    strong_bonus: float = 0.04
    """A reading counts this much more for each dB above the edge of hearing."""
    pattern_weight: float = 0.4
    """On the likeness of the set of heard APs to those of the survey's points nearby."""
    pattern_floor: float = 0.01
    """At least this is added to the distance between two such sets, so that equal ones are not infinitely alike."""


@dataclass(frozen=True)
class PriorTuning:
    """Where scans are taken, before their readings are known. See `gpfp.core.footprint`."""

    evenness: float = 1.4
    """A point's weight is its local spacing to this power: 0 follows the surveyors' effort, and 2 ignores it."""
    at_point: float = 0.3
    """The odds that a scan is taken right at a survey point, and not on the ground around it."""
    at_marked_point: float = 10.0
    """Those odds where a point has many repeats, and so is probably marked on the floor."""
    few_repeats: float = 3.0
    """A walk leaves up to this many scans at a point. More suggest that the point is marked."""
    edge: float = 0.25
    """This many local spacings beyond the survey's hull, the prior is halved."""
    pattern_reach: float = 0.6
    """How far a point's set of heard APs reaches, in local spacings."""


@dataclass(frozen=True)
class FixTuning:
    """From a posterior to a fix, its radius and its status. See `gpfp.positioning.error_bars`."""

    softening: float = 0.6
    """The median treats distances below this share of the posterior's spread as the mean would."""
    open_prior: float = 0.4
    """The power on the map's own prior when the radius is worked out."""
    radius_factor: float = 1.37
    """The usual radius90, over the spread under that prior."""
    many_aps: float = 0.25
    """That factor grows as this power of how many APs the survey's scans hear, beyond 20. With many, what is left of
    the error is the map's own, which held-out scans share."""
    stray_weight: float = 0.57
    """The usual slope of its log against the share of the scan's strength in APs that are not heard at the fix."""
    shrinkage: float = 0.1
    """How strongly a survey's own factor and slopes are drawn towards those."""
    caution: float = 1.5
    """The radius on a map that has not been calibrated is this much wider than usual."""
    lost_spread: float = 0.2
    """A fix with high but usual odds of the outskirts is flagged if its spread is this share of the floor's size."""
    most_stray: float = 0.7
    """A scan fits nowhere if more than this share of its strength is in APs that are not heard at its fix."""
    most_unknown: float = 0.9
    """Or more than this share in APs that the map does not have."""


@dataclass(frozen=True)
class Tuning:
    """The constants of fitting, positioning and tracking, in six groups.

    Args:
        survey: From a survey to maps.
        model: The default model.
        scan: The calibrated likelihood.
        prior: The map's own prior.
        fix: The fix, its radius and its status.
        walk: Tracking.

    >>> from gpfp.core.tuning import ScanTuning
    >>> radio_map = gpfp.fit(survey, tuning=gpfp.Tuning(scan=ScanTuning(strong_bonus=0)))
    """

    survey: SurveyTuning = field(default_factory=SurveyTuning)
    model: ModelTuning = field(default_factory=ModelTuning)
    scan: ScanTuning = field(default_factory=ScanTuning)
    prior: PriorTuning = field(default_factory=PriorTuning)
    fix: FixTuning = field(default_factory=FixTuning)
    walk: WalkTuning = field(default_factory=WalkTuning)

"""What a comparison says, in plain words."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from gpfp.analysis import evidence
from gpfp.analysis.bootstrap import Difference, Share
from gpfp.analysis.comparison import FLAT, KNN, Comparison
from gpfp.analysis.levene import IN_PAIRS

NEGLIGIBLE = 0.01
"""In nats: a reading that is 1% more probable."""
TOO_FEW = "there are too few test points or walks to rule out chance"


class Finding(NamedTuple):
    headline: str
    detail: str

    def __str__(self) -> str:
        return f"{self.headline} {self.detail}".strip()


def verdict(comparison: Comparison) -> dict[str, Finding]:
    """Does the deep GP's `uncertainty` beat the GP's, which `model` should position, what is the gain `owed` to,
    how do the `others` compare, and does the `noise` differ from place to place?"""
    choice = evidence.recommended(comparison)
    findings = {"uncertainty": _of_uncertainty(comparison, choice), "model": _of_choice(comparison, choice)}
    if comparison.pair and comparison.pair.variants and len(comparison.readings[FLAT]):
        findings["owed"] = _of_controls(comparison)
    return findings | {"others": _of_others(comparison, choice), "noise": _of_noise(comparison.levene)}


def _of_uncertainty(comparison: Comparison, choice: str) -> Finding:
    if comparison.readings[FLAT].empty:
        return Finding("Uncertainty was not judged.", "No test reading is of an AP that was heard on its floor.")
    if (pair := comparison.pair) is None:
        others = [name for name in comparison.readings if name != choice]
        gains = {name: evidence.density_gain(comparison, choice, name) for name in others}
        return Finding(
            "The deep GP was not set against the GP: that takes both gp and dgp among the models.",
            f"In the log density of test readings, which judges the variance too, {choice} {_ranked(gains, 'nats')}.",
        )
    gain = evidence.density_gain(comparison, pair.deep, pair.plain)
    if math.isnan(gain.low):
        headline = f"The deep GP's uncertainty cannot be told from the GP's: {TOO_FEW}."
    elif not gain.beyond_chance:
        headline = "The deep GP's uncertainty is within chance of the GP's."
    else:
        headline = f"The deep GP's uncertainty {'beats' if gain.mean > 0 else 'is worse than'} the GP's, beyond chance."
    deep, plain = (evidence.interval_cover(comparison, comparison.readings[name]) for name in (pair.deep, pair.plain))
    odds = f": it finds a reading {math.exp(gain.mean):.2f} times as probable" if abs(gain.mean) < 4 else ""
    return Finding(
        headline,
        f"{pair.deep}'s gain in log density is {_amount(gain, ' nats', '95% interval ')}{odds}. "
        f"Its 90% intervals hold {_percent(deep)} of the readings, and {pair.plain}'s {_percent(plain)}.",
    )


def _of_controls(comparison: Comparison) -> Finding:
    assert comparison.pair
    owed = {part: evidence.density_gain(comparison, *names) for part, names in comparison.pair.steps().items()}
    depth = owed["hidden_layer"]
    if depth.low > -NEGLIGIBLE and depth.high < NEGLIGIBLE:
        headline = f"Depth adds nothing here: the hidden layer is worth less than {NEGLIGIBLE} nats."
    elif depth.low > 0:
        headline = "Depth helps here."
    elif depth.high < 0:
        headline = "Depth adds nothing here: the model does better without its hidden layer."
    else:
        headline = "Depth adds nothing here that can be told from chance."
    return Finding(
        headline,
        f"Of {comparison.pair.deep}'s gain, {_amount(owed['varying_noise'], ' nats')} is owed to noise that varies "
        f"over the floor, {_amount(depth)} to the hidden layer, and {_amount(owed['rest'])} to the rest of the model.",
    )


def _of_choice(comparison: Comparison, choice: str) -> Finding:
    outcomes, cover = comparison.outcomes["default"], evidence.radius_cover(comparison, choice)
    held = f"the truth {_percent(cover, '95% interval ')} of the time"
    radius = {
        "fails": f"Its radius90 fails: it holds {held}, and claims 90%.",
        "cautious": f"Its radius90 is cautious: it holds {held}.",
        "holds": f"Its radius90 holds {held}.",
        "unproven": f"Its radius90 is unproven: it holds {held}, and too few places were tested to tell more.",
    }[evidence.judged(cover)]
    text = f"Its mean error is {outcomes[choice].figures['mean']:.2f} m." + f" {radius}" * math.isfinite(cover.share)
    if evidence.error_gain(comparison, KNN, choice).low > 0:
        text += f" If you need no error bars, kNN is more accurate here, at {outcomes[KNN].figures['mean']:.2f} m."
    distrust = ", but do not trust its radius" if evidence.judged(cover) == "fails" else ""
    return Finding(f"Use {choice} to position{distrust}.", text)


def _of_others(comparison: Comparison, choice: str) -> Finding:
    others = [name for name in comparison.outcomes["default"] if name != choice]
    gains = {name: evidence.error_gain(comparison, choice, name) for name in others}
    text = f"In mean error, {choice} {_ranked(gains, 'm')}."
    unplaced = {name: outcome.figures["without_fix"] for name, outcome in comparison.outcomes["default"].items()}
    failed = [f"{name} gave no fix for {count:,} scans" for name, count in unplaced.items() if count > unplaced[choice]]
    return Finding("", text + (f" These figures leave out that {_listed(failed)}." if failed else ""))


def _of_noise(levene: pd.DataFrame) -> Finding:
    if levene.empty:
        return Finding("No AP has enough readings to tell whether this survey is heteroscedastic.", "")
    flagged = levene[levene["heteroscedastic"]]
    share, tested = len(flagged) / len(levene), "pairs of AP and floor" if levene["ap"].duplicated().any() else "APs"
    extent = "is" if share >= 0.5 else "is partly" if share >= 0.1 else "shows little sign of being"
    text = f"The spread of readings differs from place to place for {len(flagged):,} of {len(levene):,} tested {tested}"
    if len(flagged):
        text += f"; for those, a noisy place's is typically {flagged['spread_ratio'].median():.1f} times a quiet one's"
    weak = share < 0.5 and levene.attrs["method"] == IN_PAIRS
    caveat = " It has few repeats at a point, so the test can miss much." if weak else ""
    return Finding(f"This survey {extent} heteroscedastic.", f"{text}.{caveat}")


def _amount(gain: Difference, unit: str = "", lead: str = "") -> str:
    mean, low, high = (format(value, "+z.3f" if abs(value) < 1e3 else "+.1e") for value in gain)
    return mean + unit + ("" if math.isnan(gain.low) else f" ({lead}{low} to {high})")


def _percent(cover: Share, lead: str = "") -> str:
    return f"{cover.share:.0%}" + ("" if math.isnan(cover.low) else f" ({lead}{cover.low:.0%} to {cover.high:.0%})")


def _ranked(gains: Mapping[str, Difference], unit: str) -> str:
    """Gains are positive where the recommended model is better."""
    if all(math.isnan(gain.low) for gain in gains.values()):
        return f"cannot be told from the others: {TOO_FEW}"
    wins: list[str] = []
    losses: list[str] = []
    ties: list[str] = []
    for name, gain in gains.items():
        size = f"{abs(gain.mean):{'.2f' if 0.01 <= abs(gain.mean) < 1e6 else '.1g'}} {unit}"
        if gain.beyond_chance:
            (wins if gain.mean > 0 else losses).append(f"{name} by {size}")
        else:
            ties.append(name)
    phrases = {"beats {}, beyond chance": wins, "loses to {}, beyond chance": losses, "is within chance of {}": ties}
    return "; it ".join(phrase.format(_listed(names)) for phrase, names in phrases.items() if names)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

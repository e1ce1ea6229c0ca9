"""Levene's table, as `inspect` prints it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

APS_LISTED = 20


def levene_lines(levene: "pd.DataFrame") -> list[str]:
    from gpfp.readers.names import some

    if levene.empty:
        return ["Levene's test: no AP has enough readings to be tested."]
    pairs = "pairs of AP and floor" if levene["ap"].duplicated().any() else "APs"
    found = (
        f"The noise differs from place to place for {levene['heteroscedastic'].sum():,} of {len(levene):,} tested "
        f"{pairs}. spread is in dB, and spread_ratio is a noisy place's over a quiet one's."
    )
    shown = levene.nsmallest(APS_LISTED, "p_value")
    table = shown.assign(ap=[some([name]) for name in shown["ap"]]).to_string(index=False, float_format="{:.3g}".format)
    more = [f"... and {len(levene) - len(shown):,} more, which --json lists."] if len(levene) > len(shown) else []
    return [levene.attrs["method"], found, table, *more]

import numpy as np
import pandas as pd
import pytest

import gpfp

CELLS = pd.DataFrame({"x": np.repeat(np.arange(5.0), 5), "y": np.tile(np.arange(5.0), 5)})
APS = ["ap_1", "ap_2", "ap_corridor", "lobby, east"]
MEAN = CELLS.assign(**dict(zip(APS, np.random.default_rng(0).uniform(-80, -40, (4, 25)), strict=True)))
VARIANCE = CELLS.assign(**dict(zip(APS, np.random.default_rng(1).uniform(2, 9, (4, 25)), strict=True)))


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    "table",
    [VARIANCE, VARIANCE.assign(note="traced"), VARIANCE.melt(["x", "y"], var_name="bssid", value_name="rss")],
    ids=["wide", "with text", "long"],
)
def test_the_variance_has_the_aps_of_the_mean_whatever_their_names(table, as_file, tmp_path):
    table.to_csv(path := tmp_path / "variance.csv", index=False)
    imported = gpfp.import_map(MEAN, variance=path if as_file else table)
    np.testing.assert_allclose(imported.floors[0].variance, VARIANCE[APS].T, rtol=1e-6)


def test_the_ap_that_the_variance_lacks_is_named():
    with pytest.raises(gpfp.InputError, match="the variance lacks the AP lobby, east"):
        gpfp.import_map(MEAN, variance=VARIANCE.drop(columns="lobby, east"))

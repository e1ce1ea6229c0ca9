import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import gpfp
from gpfp.sklearn import Localizer, SurveySplit


def parts(table):
    return table.filter(like="ap_"), table.drop(columns=table.filter(like="ap_").columns)


def test_arrays_and_frames_give_the_fixes_of_locate(building):
    train, test = building(80, 2, floors=2), building(30, seed=1, floors=2)
    expected = gpfp.locate(gpfp.fit(train, calibrate=False), test)[["x", "y", "floor"]].to_numpy(float)
    (readings, where), scans = parts(train), parts(test)[0]
    of_frames = Localizer(calibrate=False).fit(readings, where)
    of_arrays = Localizer(calibrate=False).fit(readings.to_numpy(), where.to_numpy())
    np.testing.assert_allclose(of_frames.predict(scans), expected, atol=1e-4)
    np.testing.assert_allclose(of_arrays.predict(scans.to_numpy()), expected, atol=1e-4)
    assert of_frames.radio_map_.aps == tuple(readings)
    errors = np.hypot(*(expected[:, :2] - test[["x", "y"]].to_numpy()).T)
    assert of_frames.score(*parts(test)) == pytest.approx(-errors.mean(), abs=1e-4)
    silent = scans[:2] * np.nan
    assert np.isfinite(of_frames.predict(silent)).all() and (of_frames.locate(silent)["status"] == "heard no AP").all()


def test_it_works_in_clone_pipelines_and_searches(building):
    readings, where = parts(building(60, 2))
    localizer = clone(Localizer(gpfp.GP(), calibrate=False))
    with pytest.raises(NotFittedError):
        localizer.predict(readings)
    pipeline = make_pipeline(FunctionTransformer(lambda rss: rss - 3), localizer)
    assert (cross_val_score(pipeline, readings.to_numpy(), where.to_numpy(), cv=SurveySplit(3)) > -5).all()
    search = GridSearchCV(Localizer(calibrate=False), {"cell": [15, 1], "estimator": ["map"]}, cv=SurveySplit(2))
    search.set_params(estimator__likelihood="gaussian")
    assert search.fit(readings, where).best_params_["cell"] == 1


def test_the_splitter_keeps_points_and_walks_whole(building):
    readings, where = parts(building(40, 5))
    walks = np.minimum(np.arange(200) // 10, 7)
    for places, groups, whole in (
        (where, None, where["x"].to_numpy()),
        (where, walks, walks),
        (where.assign(Trajectory=walks), None, walks),
    ):
        folds = list(SurveySplit(4).split(readings, places, groups))
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(200))
        assert not any(set(np.take(whole, train)) & set(np.take(whole, test)) for train, test in folds)

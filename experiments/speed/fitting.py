"""Fitting against the peers: time, peak memory and held-out log density, each contender in a process of its own."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gpfp
from experiments.speed import peers
from experiments.speed.peers import Series
from gpfp.core.geometry import point_spacing
from gpfp.core.repeats import cached_copies, distinct_rows
from gpfp.core.survey import Survey

# Each peer, the model that it is compared with, and on how many AP-floor pairs it is timed (None: all).
PEERS = {
    "GPflow GPR loop": (peers.gpflow_loop, "gp", 150),
    "scikit-learn loop": (peers.sklearn_loop, "gp", 150),
    "GPyTorch batched": (peers.gpytorch_batches, "gp", 400),
    "NumPy grid search": (peers.grid_search, "gp", None),
    "GPflow GPR loop, own kernel": (partial(peers.gpflow_loop, make_kernel=peers.own_kernel), "kernel", 100),
    "GPflux loop": (peers.gpflux_loop, "dgp", 4),
}
FEWEST_READINGS_FOR_GPFLUX = 25


def alone(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """The best of as many runs as start within two seconds, and the result."""
    times: list[float] = []
    while sum(times) < 2:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def _load(folder: Path) -> tuple[Survey, list[Series], list[tuple[np.ndarray, np.ndarray]]]:
    """The survey as gpfp's models see it, its series, and each one's test positions and readings."""
    train, test = (gpfp.read_survey(folder / f"{part}.csv.gz") for part in ("train", "test"))
    train = train.take(~cached_copies(train, same_place=True) & (train.heard_counts > 0))
    (floor_index, labels), all_series, tests = train.floors(), [], []
    for number, label in enumerate(labels.to_dict("records") or [{}]):
        floor = train.take(floor_index == number)
        later = test.take((test.scans[list(label)] == pd.Series(label)).all(axis=1).to_numpy())
        centre, rss, later_rss = floor.xy.mean(axis=0), floor.dense(), later.dense()
        xy, later_xy = floor.xy - centre, later.xy - centre
        for ap in np.unique(floor.readings.indices):
            heard, found = np.flatnonzero(~np.isnan(rss[:, ap])), ~np.isnan(later_rss[:, ap])
            point = distinct_rows(xy[heard])[1]
            mean = (np.bincount(point, rss[heard, ap]) / np.bincount(point)).mean()
            all_series.append(Series(number, ap, xy[heard], rss[heard, ap], mean, xy, heard))
            tests.append((later_xy[found], later_rss[found, ap]))
    return train, all_series, tests


def _log_density(rss: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> float:
    return float(-(np.square(rss - mean) / variance + np.log(2 * np.pi * variance)).sum() / 2)


def _ours(folder: Path, name: str) -> tuple[float, float, pd.DataFrame]:
    from gpfp.models.base import Context, FloorReadings
    from gpfp.models.catalogue import chosen_model

    (train, all_series, tests), model = (
        _load(folder),
        gpfp.GP(peers.own_kernel()) if name == "kernel" else chosen_model(name),
    )

    def fit(survey: Survey) -> list:
        floor_index, xy, floors = survey.floors()[0], survey.xy, []
        for rows in (np.flatnonzero(floor_index == number) for number in range(floor_index.max() + 1)):
            readings = survey.readings[rows]
            floors.append(FloorReadings.of(xy[rows] - xy[rows].mean(axis=0), readings[:, np.unique(readings.indices)]))
        return model.fit(floors, Context(point_spacing([floor.statistics.points for floor in floors]), -95.0))

    fit(train.take(slice(3)))  # tracing
    (seconds, fitted), memory, rows = _timed(lambda: fit(train)), peak_gigabytes(), []
    for floor_index, parameters in enumerate(fitted):
        own = [test for series, test in zip(all_series, tests, strict=True) if series.floor_index == floor_index]
        places, place = distinct_rows(np.concatenate([xy for xy, _ in own]))
        mean, noise, unknown = model.predict(parameters, places)
        evidence = model.log_marginal_likelihoods(parameters) if name != "dgp" else np.full(len(own), np.nan)
        for ap, at in enumerate(np.split(place, np.cumsum([len(rss) for _, rss in own])[:-1])):
            rows.append(
                (_log_density(own[ap][1], mean[ap, at], noise[ap, at] + unknown[ap, at]), len(at), evidence[ap])
            )
    return seconds, memory, pd.DataFrame(rows, columns=["density", "readings", "evidence"])


def _peer(folder: Path, name: str) -> tuple[float, float, pd.DataFrame]:
    (_, all_series, tests), (fit, model, count) = _load(folder), PEERS[name]
    if "GPfl" in name:
        import gpflow  # noqa: F401  (with TensorFlow's own threading)
    chosen = np.random.default_rng(0).permutation(len(all_series))
    if model == "dgp":
        chosen = [n for n in chosen if len(all_series[n].rss) >= FEWEST_READINGS_FOR_GPFLUX and len(tests[n][1])]
    chosen = np.sort(chosen[:count])
    warm = min((all_series[n] for n in chosen), key=lambda series: len(series.rss))
    if count:
        fit([warm], 1) if model == "dgp" else fit([warm])  # imports
    seconds, fitted = _timed(lambda: fit([all_series[n] for n in chosen]))
    seconds, memory = seconds * len(all_series) / len(chosen), peak_gigabytes()
    # The grid search predicts slowly as written here, so like GPyTorch it is scored on 400 pairs.
    scored = np.random.default_rng(0).permutation(len(chosen))[:400]
    rows = [
        (_log_density(rss, *fitted[n].predict(xy)) if len(rss) else 0.0, fitted[n].log_marginal_likelihood)
        for n in scored
        for xy, rss in [tests[chosen[n]]]
    ]
    return seconds, memory, pd.DataFrame(rows, chosen[scored], ["density", "evidence"])


def fitting(data: Path, names: list[str], model: str) -> pd.DataFrame:
    rows = []
    for folder in (data / name for name in names):
        seconds, memory, ours = alone(_ours, folder, model)
        rows.append({"survey": folder.name, "method": f"gpfp {model}", "pairs": len(ours), "s": seconds, "GB": memory})
        for name, (_, compared, count) in PEERS.items():
            if compared == model:
                peer_seconds, memory, peer = alone(_peer, folder, name)
                same, row = ours.loc[peer.index], {"survey": folder.name, "method": name, "pairs": count or len(ours)}
                row |= {"s": peer_seconds, "GB": memory, "times gpfp's": peer_seconds / seconds}
                for label, table in (("log density", peer), ("gpfp's", same)):
                    row[label] = table["density"].sum() / same["readings"].sum()
                    row[f"{label}, median pair"] = (table["density"] / same["readings"]).median()
                loss = (peer["evidence"] - same["evidence"]).dropna()
                rows.append(row | {"median nats lost": loss.median() if len(loss) else np.nan})
    return pd.DataFrame(rows)

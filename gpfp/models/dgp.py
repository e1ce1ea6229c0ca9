"""The deep GP of each AP: starting values from the exact GP, then batches of APs trained together."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from scipy.spatial import KDTree

from gpfp.core.choices import Settings
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.repeats import PointStatistics
from gpfp.models import gp
from gpfp.models.base import Context, Parameters, Prediction, pack, unpack
from gpfp.models.deep_layers import projection
from gpfp.models.deep_training import architecture, predictor, trainer
from gpfp.models.scoring import LENGTH, NOISE, SIGNAL

# An AP gets the first of these numbers of inducing points that covers its points, or the last.
INDUCING = np.array([4, 12, 32])
HIDDEN_INDUCING, NOISE_INDUCING = 16, 24
POINTS_A_STEP, VALUES_A_BATCH = 96, 2**18
# Steps are as many as keep a survey near this many kernel evaluations, within these bounds.
WORK, FEWEST_STEPS, MOST_STEPS = 3e8, 200, 1000
# Starting values. A hidden layer that starts much smaller never learns to bend.
HIDDEN_SCALE, LOG_NOISE_SCALE, NOISE_LENGTH, NUGGET_SHARE = 0.4, 0.7, 0.8, 0.5
MOST_POINTS = 3000
# A point's repeats count as at most this many, with the same variance. More would bend the hidden layers to fit
# the luck of one visit.
MOST_REPEATS = 10
SHORTEST_START = 0.8
"""Of the signal's length scale, in units of the AP's extent."""
# A surveyed point's offset fades over this share of the spacing of the points.
OFFSET_REACH = 0.2


def fit(
    floors: Sequence[PointStatistics], context: Context, like: Sequence[Parameters] | None = None
) -> list[Parameters]:
    """`like` lends only the starting values and the number of steps: the model itself is trained afresh."""
    starts = list(like) if like else gp.fit(floors, context)
    sizes = np.concatenate([np.diff(floor.starts) for floor in floors])
    owners = [(number, ap) for number, floor in enumerate(floors) for ap in range(floor.ap_count)]
    inducing = INDUCING[np.minimum(np.searchsorted(INDUCING, sizes), len(INDUCING) - 1)] * (sizes > 0)
    work = (inducing * np.minimum(sizes, POINTS_A_STEP)).sum()
    steps = int(like[0]["steps"] if like else np.clip(WORK / work, FEWEST_STEPS, MOST_STEPS))
    batches = []
    for count in np.unique(inducing[sizes > 0]):
        members = np.flatnonzero(inducing == count)
        members = members[np.argsort(sizes[members], kind="stable")]
        values = len(members) * count * min(sizes[members[-1]], POINTS_A_STEP)
        batches += np.array_split(members, -(-values // VALUES_A_BATCH))

    def train(members: np.ndarray) -> Parameters:
        chosen = [(floors[owners[n][0]], starts[owners[n][0]], owners[n][1]) for n in members]
        return _train(chosen, inducing[members[0]], steps, context)

    trained: list[Parameters] = [{} for _ in owners]
    for members, model in zip(
        batches, with_progress(in_threads(train, batches), "Training", len(batches)), strict=True
    ):
        for row, member in enumerate(members):
            trained[member] = {name: values[row] for name, values in model.items()}
    ends = np.cumsum([floor.ap_count for floor in floors])
    return [
        _stacked(trained[end - floor.ap_count : end], inducing[end - floor.ap_count : end])
        | pack(floor)
        | {"steps": np.array(steps), "log_hyperparameters": start["log_hyperparameters"]}
        | {"reach": np.array(OFFSET_REACH * context.spacing)}
        for floor, start, end in zip(floors, starts, ends, strict=True)
    ]


def _stacked(models: list[Parameters], inducing: np.ndarray) -> Parameters:
    """One floor's models, stacked by their number of inducing points under names like `m24_bias`."""
    parameters = {"inducing_count": inducing}
    for count in np.unique(inducing[inducing > 0]):
        alike = [models[ap] for ap in np.flatnonzero(inducing == count)]
        parameters |= {f"m{count}_{name}": np.stack([model[name] for model in alike]) for name in alike[0]}
    return parameters


def _train(
    aps: list[tuple[PointStatistics, Parameters, int]], inducing: int, steps: int, context: Context
) -> Parameters:
    """Each AP is trained in its own `frame`: centre x, centre y, extent, mean and standard deviation."""
    random = np.random.default_rng(context.settings.seed)
    entries = [
        floor.starts[ap] + random.permutation(np.diff(floor.starts[ap : ap + 2])[0])[:MOST_POINTS]
        for floor, _, ap in aps
    ]
    sizes = np.array([len(own) for own in entries])
    # Points are repeated as padding, with their weight shared out, so every step sees a fair sample.
    columns, slot = [], np.arange(sizes.max())
    for (floor, _, _), own in zip(aps, entries, strict=True):
        at = own[slot % len(own)]
        weight = 1 / np.bincount(slot % len(own))[slot % len(own)]
        columns.append((floor.points[floor.point[at]], floor.mean[at], floor.count[at], floor.scatter[at], weight))
    x, mean, count, scatter, weight = map(np.stack, zip(*columns, strict=True))
    if context.settings.noise == "varying":
        counted = np.minimum(count, MOST_REPEATS)
        # Equal readings in whole dB only show that the noise is below a step.
        step = np.allclose(np.round(mean * count), mean * count, rtol=0, atol=1e-6)
        count, scatter = counted, (counted - 1) * np.maximum(scatter / np.maximum(count - 1, 1), step / 2)
    length, signal, noise = np.exp(
        [start["log_hyperparameters"][ap, [LENGTH, SIGNAL, NOISE]] for _, start, ap in aps]
    ).T
    centre, level, sd = np.median(x, axis=1), np.average(mean, 1, weight), np.sqrt(signal + noise)
    extent = np.maximum(np.quantile(np.linalg.norm(x - centre[:, None], axis=2), 0.8, axis=1), context.spacing)
    x = np.clip((x - centre[:, None]) / extent[:, None, None], -30, 30)
    data = {
        "x": x,
        "mean": (mean - level[:, None]) / sd[:, None],
        "count": count,
        "scatter": scatter / sd[:, None] ** 2,
    }
    data = {name: values.astype(np.float32) for name, values in (data | {"weight": weight}).items()}
    model = _starting_model(data, inducing, length / extent, signal / sd**2, noise / sd**2, context.settings)
    drawn = min(POINTS_A_STEP, len(slot))
    trained = trainer(architecture(model))(model, data, drawn, steps, context.settings.seed % 2**31)
    return {name: values.numpy() for name, values in trained.items()} | {
        "frame": np.column_stack([centre, extent, level, sd])
    }


def _spread_out(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """[B, count, 2] points, each the farthest from those before it; and [B] how far the farthest of the rest is."""
    rows, distance, chosen = np.arange(len(x)), np.full(x.shape[:2], np.inf), []
    for _ in range(count):
        chosen.append(x[rows, distance.argmax(axis=1)])
        distance = np.minimum(distance, np.linalg.norm(x - chosen[-1][:, None], axis=2))
    return np.stack(chosen, axis=1), distance.max(axis=1)


def _starting_model(
    data: Parameters, inducing: int, length: np.ndarray, signal: np.ndarray, noise: np.ndarray, settings: Settings
) -> Parameters:
    """Hidden layers that change nothing, before the best sparse GP with the exact GP's hyperparameters."""
    points, gap = _spread_out(data["x"], inducing)
    aps = len(points)

    def layer(name: str, count: int, outputs: int, length: np.ndarray, scale: np.ndarray, log_sd: float) -> Parameters:
        shape = (aps, min(count, inducing), outputs)
        return {
            f"{name}_inducing": points[:, : shape[1]],
            f"{name}_log_length": np.log(length)[:, None].repeat(2, 1),
            f"{name}_log_scale": np.log(scale)[:, None].repeat(outputs, 1),
            f"{name}_q_mu": np.zeros(shape),
            f"{name}_q_log_sd": np.full(shape, log_sd),
        }

    # Inducing points cannot carry a length scale that is shorter than their gaps.
    model, one = (
        layer("signal", inducing, 1, np.clip(length, np.maximum(1.5 * gap, SHORTEST_START), 5), np.sqrt(signal), 0),
        np.ones(aps),
    )
    for number in range(settings.layers - 1):
        model |= layer(f"hidden{number}", HIDDEN_INDUCING, 2, one, one * HIDDEN_SCALE, -2)
    if settings.noise == "varying":
        model |= layer("noise", NOISE_INDUCING, 2, one * NOISE_LENGTH, one * LOG_NOISE_SCALE, -1.5)
    model = {name: values.astype(np.float32) for name, values in model.items()}
    features = projection(model, "signal", tf.constant(data["x"])).numpy() * np.sqrt(signal)[:, None, None]
    weighted = features * (data["weight"] * data["count"] / noise[:, None])[:, None]
    covariance = np.linalg.inv(np.eye(inducing) + weighted @ features.swapaxes(1, 2))
    lower = np.linalg.cholesky((covariance + covariance.swapaxes(1, 2)) / 2 + 1e-8 * np.eye(inducing))
    model["signal_q_mu"][:, :, :1] = covariance @ weighted @ data["mean"][:, :, None]
    model["signal_q_log_sd"][:, :, 0] = np.log(lower.diagonal(axis1=1, axis2=2))
    model["signal_q_lower"] = np.tril(lower, -1).astype(np.float32)
    bias = np.log([one, noise, noise * NUGGET_SHARE][: 3 if settings.noise == "varying" else 2]).T
    return model | {"bias": bias.astype(np.float32)}


def predict(parameters: Parameters, xy: np.ndarray, unknown: bool = True) -> Prediction:
    """The network's prediction, conditioned on the readings at the nearest point as far as its offset reaches."""
    floor = unpack(parameters)
    mean, variance, noise, nugget = _network(parameters, xy)
    distance, nearest = KDTree(floor.points).query(xy)
    near = np.flatnonzero(distance < 3 * parameters["reach"])
    found = floor.table(np.arange(len(floor.ap)))[:, nearest[near]].tocoo()
    entry, at = found.data, (found.row, near[found.col])
    # Only the offset is news: the network has learned from these readings already.
    shared = np.exp(-((distance[at[1]] / parameters["reach"]) ** 2) / 2)
    trust = shared * nugget[at] / (nugget[at] + noise[at] / floor.count[entry])
    mean[at] += trust * (floor.mean[entry] - mean[at])
    variance[at] *= (1 - trust) ** 2
    nugget[at] *= 1 - shared * trust
    return Prediction(mean, noise + nugget, variance if unknown else None)


def _network(parameters: Parameters, xy: np.ndarray) -> np.ndarray:
    """[4, APs, places] in dBm and dB²; see `predictor`."""
    counts = parameters["inducing_count"]
    result = np.ones((4, len(counts), len(xy)), np.float32)
    for count in np.unique(counts[counts > 0]):
        prefix, aps = f"m{count}_", np.flatnonzero(counts == count)
        model = {name.removeprefix(prefix): values for name, values in parameters.items() if name.startswith(prefix)}
        frame, query = model.pop("frame"), predictor(architecture(model))
        for first in range(0, len(xy), 4096):
            places = xy[first : first + 4096]
            for rows in np.array_split(np.arange(len(aps)), min(len(aps), -(-len(aps) * count * len(places) // 2**20))):
                centre, (extent, level, sd) = frame[rows, None, :2], frame[rows, 2:].T[:, :, None]
                x = np.clip((places - centre) / extent[:, :, None], -30, 30).astype(np.float32)
                mean, *variances = query({name: values[rows] for name, values in model.items()}, x).numpy()
                result[:, aps[rows], first : first + 4096] = [mean * sd + level, *(variances * sd**2)]
    return result

"""LocUNet, the priors paper's learned baseline, at a size that one core can train.

A U-Net turns each reported transmitter's radio map and reading, and the city map, into a heat map.
The fix is the heat map's centre of mass, and the loss is the mean distance to the true position.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from gpfp.core.outputs import whole_file
from gpfp.datasets.city_maps import City
from gpfp.datasets.city_scans import Assignment, CityScans, draw_scans

SLOTS = 5
WIDTHS = (16, 24, 32, 32, 32)
BATCH = 16
LEARNING_RATE = 4e-3
SCANS_PER_DRAW = 4
LEVEL_DB = 20.0
DIFFERENCE_DB = 5.0

Inputs = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Maps [scans, SLOTS, y, x] and readings [scans, SLOTS] in dB above the noise floor, and buildings [scans, y, x]."""


def network_inputs(scans: CityScans) -> Inputs:
    """Slots beyond the reported transmitters hold zeros."""
    city, (count, reported) = scans.city, scans.transmitters.shape
    maps = np.zeros((count, SLOTS, *city.buildings.shape), np.float32)
    readings = np.zeros((count, SLOTS), np.float32)
    maps[:, :reported] = city.dbm(city.maps[scans.transmitters]) - city.floor_db
    readings[:, :reported] = scans.readings - city.floor_db
    return maps, readings, np.broadcast_to(city.buildings, (count, *city.buildings.shape)).astype(np.float32)


def build_network(size: int) -> keras.Model:
    """From Inputs to the heat map's logits [scans, y, x]. The size must be a multiple of 16."""
    maps, readings, buildings = keras.Input((SLOTS, size, size)), keras.Input((SLOTS,)), keras.Input((size, size))
    reading_images = readings[:, :, None, None] + tf.zeros_like(maps)
    # Unlike the published network, the first layer is shared by the transmitters and also gets their
    # difference from the map. A short training then need not learn that once for every slot.
    difference = tf.tanh((maps - reading_images) / DIFFERENCE_DB)
    pairs = tf.stack([maps / LEVEL_DB, reading_images / LEVEL_DB, difference], axis=-1)
    image = tf.reduce_sum(layers.Dense(WIDTHS[0] - 1, activation="relu")(pairs), axis=1)
    image = tf.concat([image, buildings[..., None]], axis=-1)

    skips = []
    for depth, width in enumerate(WIDTHS):
        image = _convolve(layers.MaxPooling2D()(image) if depth else image, width, 3 if depth else 1)
        skips.append(image)
    image = _convolve(skips.pop(), WIDTHS[-1], 3)
    for depth, skip in reversed(list(enumerate(skips))):
        coarse = layers.UpSampling2D()(layers.Conv2D(WIDTHS[depth], 1)(image))
        image = _convolve(coarse + skip, WIDTHS[depth], 3 if depth else 1)
    logits = layers.Conv2D(1, 1, kernel_initializer="zeros", use_bias=False)(image)
    return keras.Model([maps, readings, buildings], logits[..., 0])


def _convolve(image: tf.Tensor, width: int, kernel: int) -> tf.Tensor:
    return layers.Conv2D(width, kernel, padding="same", activation="relu", kernel_initializer="he_normal")(image)


def centre_of_mass(logits: tf.Tensor) -> tf.Tensor:
    """From logits [scans, y, x] to the column and row [scans, 2] at the centre of their softmax."""
    rows, columns = np.indices(logits.shape[1:], np.float32).reshape(2, -1)
    return tf.nn.softmax(tf.reshape(logits, (-1, len(rows)))) @ np.column_stack([columns, rows])


def locate(network: keras.Model, scans: CityScans) -> tuple[np.ndarray, np.ndarray]:
    """Fixes [scans, 2] in metres: from the whole heat map, and from its central window alone."""
    logits = network(list(network_inputs(scans))).numpy()
    masked = np.where(scans.city.window, logits, -np.inf)
    return centre_of_mass(logits).numpy() * scans.city.cell, centre_of_mass(masked).numpy() * scans.city.cell


def turned(city: City, symmetry: int) -> City:
    """One of the square's eight flips and rotations. It maps the window onto itself, so that can still be learned."""
    inside = np.flatnonzero(city.window.any(axis=0))
    straight = np.arange(len(city.window))
    mirrored = (inside[0] + inside[-1] - straight) % len(straight)
    rows, columns = (mirrored if symmetry & bit else straight for bit in (1, 2))
    buildings, maps, truth = (
        (images.swapaxes(-1, -2) if symmetry & 4 else images).take(rows, -2).take(columns, -1)
        for images in (city.buildings, city.maps, city.truth)
    )
    return City(buildings, maps, truth, city.aps, city.floor_db, city.range_db, city.cell)


def batches(
    cities: Sequence[City], assignment: Assignment, kinds: Sequence[tuple[int, float]], rng: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    """Endless fresh scans: Inputs, then the true column and row. A kind is a transmitter count and a noise variance."""
    cities = [turned(city, symmetry) for city in cities for symmetry in range(8)]
    while True:
        parts = []
        for _ in range(BATCH // SCANS_PER_DRAW):
            city, (transmitters, variance) = cities[rng.integers(len(cities))], kinds[rng.integers(len(kinds))]
            scans = draw_scans(city, rng, SCANS_PER_DRAW, transmitters, assignment, variance)
            parts.append((*network_inputs(scans), (scans.xy / city.cell).astype(np.float32)))
        yield [np.concatenate(part) for part in zip(*parts, strict=True)]


def train(network: keras.Model, data: Iterator[list[np.ndarray]], steps: int) -> np.ndarray:
    """Returns each step's mean distance, in cells."""
    warmup = steps // 20
    rate = keras.optimizers.schedules.CosineDecay(0.0, steps - warmup, warmup_target=LEARNING_RATE, warmup_steps=warmup)
    optimizer = keras.optimizers.Adam(rate, beta_2=0.99, global_clipnorm=1.0, jit_compile=False)
    optimizer.build(network.trainable_variables)

    @tf.function(autograph=False)
    def step(maps: tf.Tensor, readings: tf.Tensor, buildings: tf.Tensor, truth: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            error = centre_of_mass(network([maps, readings, buildings])) - truth
            # The small constant keeps the gradient finite at a perfect fix.
            loss = tf.reduce_mean(tf.sqrt(tf.reduce_sum(error**2, axis=1) + 1e-6))
        optimizer.minimize(loss, network.trainable_variables, tape)
        return loss

    return np.array([step(*next(data)) for _ in range(steps)])


def trained_network(
    weights: Path, cities: Sequence[City], assignment: Assignment, kinds: Sequence[tuple[int, float]], steps: int
) -> keras.Model:
    """The network in the .npz file `weights`, which is trained and written first if it is not there."""
    keras.utils.set_random_seed(0)
    network = build_network(len(cities[0].buildings))
    if weights.exists():
        with np.load(weights) as saved:
            network.set_weights(list(saved.values()))
        return network
    train(network, batches(cities, assignment, kinds, np.random.default_rng(0)), steps)
    with whole_file(weights) as scratch:
        np.savez(scratch, *network.get_weights())
    return network

"""Learning a Calibration from scans that the maps have not seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from gpfp.core.calibration import TERMS, USUAL_PRIOR_WEIGHTS, USUAL_WEIGHTS, Calibration, Mismatch
from gpfp.core.parallel import in_threads
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.positioning.calibrated import Calibrated, part
from gpfp.positioning.heard import Block, Heard
from gpfp.positioning.positioner import Positioner
from gpfp.positioning.priors import Footprint
from gpfp.tracking.walks import track

USUAL = np.array([*USUAL_WEIGHTS, *USUAL_PRIOR_WEIGHTS], np.float32)
# The weights are learned on an importance sample of this many cells for each scan.
SAMPLED_CELLS = 300
# The pull of the weights towards the usual ones, whose overall size is nearly free.
WEIGHT_PENALTY, PRIOR_PENALTY = 7.0, 30.0
# A held-out scan lies in a hole that the whole survey does not have, so a radius that holds this share of them holds
# about 90% of later scans. Few groups raise it.
HELD_OUT_SHARE = 0.88


class Trial(NamedTuple):
    """A map, and labelled scans that it was fitted without."""

    map: RadioMap
    heard: Heard
    xy: np.ndarray
    floor_index: np.ndarray


class Sample(NamedTuple):
    """For S scans and K cells each."""

    terms: np.ndarray
    """[S, K, terms and priors]"""
    log_weight: np.ndarray
    """[S, K] makes up for the cells that were not drawn."""
    offset: np.ndarray
    """[S, K, 2] from the true position."""
    wrong_floor: np.ndarray


def learn(trials: Sequence[Trial], groups: int, learn_prior: bool, seed: int) -> tuple[Calibration, Mismatch]:
    """`groups` is how many independent places or walks the scans come from."""
    residual, noise = np.concatenate([_residuals(trial) for trial in trials], axis=1)
    inflation = float(np.clip(np.mean(np.minimum(residual**2 / noise, 25)), 0.5, 10)) if len(noise) else 1.0
    calibration = Calibration(USUAL_WEIGHTS, inflation=inflation)
    samples = list(in_threads(lambda trial: _sample(trial, calibration, seed), trials))
    first = trials[0].map
    weights = _best_weights(Sample(*map(np.concatenate, zip(*samples, strict=True))), first, learn_prior)
    # Held-out scans share the survey's days and phones, and later ones will not: go only half of the way.
    weights[: len(TERMS)] = (weights[: len(TERMS)] + USUAL_WEIGHTS) / 2
    calibration = replace(
        calibration, weights=tuple(weights[: len(TERMS)].tolist()), prior_weights=tuple(weights[len(TERMS) :].tolist())
    )
    outcomes = np.concatenate([_outcomes(trial, calibration) for trial in trials], axis=1)
    error, spread, right_floor, misfit, unlikeness = outcomes
    factor = _covering(error / spread, groups)
    held_out = {"scans": len(error), "mean_error": error.mean(), "median_error": np.median(error)}
    held_out |= {"p90_error": np.quantile(error, 0.9), "floor_hit_rate": right_floor.mean()}
    calibration = replace(
        calibration,
        radius_factor=factor,
        # A rule of thumb, for a survey without walks. With few APs, errors are noise, which a track averages away;
        # with many they are the map's, and stay.
        track_radius_factor=float(np.clip(0.25 * np.median(trials[0].heard.counts) ** 0.4, 0.6, 1.3)),
        worst_misfit=max(float(np.quantile(misfit, 0.995)) * 2, 3.0),
        worst_unlikeness=max(float(np.quantile(unlikeness, 0.98)), Calibration.worst_unlikeness),
        held_out={name: float(value) for name, value in held_out.items()},
    )
    return calibration, Mismatch.of(residual if len(residual) else np.zeros(1))


def track_radius_factor(maps: Sequence[RadioMap], walks: Sequence[Survey], groups: int) -> float:
    """What makes radius90 true along the walks that each map was fitted without. It exceeds 1 where errors persist."""

    def ratios(number: int) -> np.ndarray:
        calibration = replace(maps[number].calibration, track_radius_factor=1.0)
        fixes = track(replace(maps[number], calibration=calibration), walks[number], speed=calibration.speed)
        return np.hypot(*(fixes[["x", "y"]].to_numpy() - walks[number].xy).T) / fixes["radius90"].to_numpy()

    # The fixes of a walk err together, so a few walks say less than as many points.
    return _covering(np.concatenate(list(in_threads(ratios, range(len(maps))))), groups / 3)


def _covering(ratios: np.ndarray, groups: float) -> float:
    return max(float(np.nanquantile(ratios, min(HELD_OUT_SHARE + 0.3 / groups, 0.95))), 1e-3)


def _residuals(trial: Trial) -> np.ndarray:
    """[2, readings] each held-out reading less the map's mean, and the map's noise variance there."""
    cell = np.zeros(len(trial.xy), int)
    for floor_index in np.unique(trial.floor_index):
        cell[trial.floor_index == floor_index] = KDTree(trial.map.floors[floor_index].cells).query(
            trial.xy[trial.floor_index == floor_index]
        )[1]
    check = Positioner(trial.map).fit_check
    mean, detection, noise = check.at_cells(trial.heard, trial.floor_index, cell, "noise_variance")
    return np.stack([trial.heard.rss - mean, noise])[:, detection > 0]


def _sample(trial: Trial, calibration: Calibration, seed: int) -> Sample:
    radio_map, random = replace(trial.map, calibration=calibration), np.random.default_rng(seed)
    positioner, likelihood = Positioner(radio_map), Calibrated(radio_map)
    cells, floor_of = radio_map.all_cells()
    priors = [
        [Footprint(unit).of_cells(radio_map, floor_index) for floor_index in positioner.floor_indices]
        for unit in np.eye(2)
    ]
    prior_terms = np.array([np.concatenate(prior) for prior in priors], np.float32)
    parts = []
    for rows in positioner.chunks(trial.heard):
        heard = trial.heard.take(rows)
        blocks = _term_blocks(likelihood, heard, positioner.floor_indices)
        usual = [
            Block(floor_index, scans, np.tensordot(USUAL[: len(TERMS)], terms, 1))
            for floor_index, scans, terms in blocks
        ]
        score = positioner.joined(usual, len(rows)) + USUAL[len(TERMS) :] @ prior_terms
        drawn, log_weight = _draw(score, random)
        sampled = np.zeros((*drawn.shape, len(TERMS) + 2), np.float32)
        for floor_index, scans, terms in blocks:
            row, slot = np.nonzero(floor_of[drawn[scans]] == floor_index)
            cell = drawn[scans[row], slot] - np.searchsorted(floor_of, floor_index)
            sampled[scans[row], slot, : len(TERMS)] = terms[:, row, cell].T
        sampled[:, :, len(TERMS) :] = prior_terms.T[drawn]
        offset = (cells[drawn] - trial.xy[rows, None]).astype(np.float32)
        parts.append((sampled - sampled[:, :1], log_weight, offset, floor_of[drawn] != trial.floor_index[rows, None]))
    return Sample(*map(np.concatenate, zip(*parts, strict=True)))


def _term_blocks(likelihood: Calibrated, heard: Heard, floor_indices: list[int]) -> list[Block]:
    """Blocks of [terms, S, C], tempered as they would be under the usual weights."""
    votes, blocks = likelihood.votes(heard), []
    floors, factor = likelihood.untempered(heard, votes, floor_indices)
    for floor_index, scans, _ in floors:
        own = part(heard, votes, scans)
        terms = [likelihood.weighted(floor_index, *own, unit) * factor[scans, None] for unit in np.eye(len(TERMS) - 1)]
        blocks.append(Block(floor_index, scans, np.stack([*terms, likelihood.likeness.score(floor_index, own[0])])))
    return blocks


def _draw(score: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Priority sampling (Duffield, Lund and Thorup, 2007) of cells from a flattened posterior, the best cell first."""
    chance = np.exp((score - score.max(axis=1, keepdims=True)) * np.float32(0.35))
    if score.shape[1] <= SAMPLED_CELLS:
        drawn, threshold = np.argsort(-score, axis=1), np.zeros((len(score), 1))
    else:
        priority = chance / (1 - random.random(score.shape[1], np.float32))
        order = np.argpartition(-priority, SAMPLED_CELLS, axis=1)
        drawn, threshold = order[:, :SAMPLED_CELLS], np.take_along_axis(priority, order[:, [SAMPLED_CELLS]], 1)
        drawn = np.take_along_axis(drawn, np.argsort(-np.take_along_axis(chance, drawn, 1), axis=1), 1)
    chance = np.take_along_axis(chance, drawn, 1)
    log_weight = np.log(np.maximum(threshold / np.maximum(chance, 1e-30), 1))
    return drawn, np.where(chance > 0, log_weight, -np.inf).astype(np.float32)


def _best_weights(sample: Sample, radio_map: RadioMap, learn_prior: bool) -> np.ndarray:
    """Minimises the log of the mean error, plus the log loss of the true place, which keeps the posterior honest."""
    usual, near = USUAL.astype(float), max(radio_map.spacing / 2, radio_map.cell)
    is_prior = np.arange(len(usual)) >= len(TERMS)
    size = np.where(is_prior, 0, usual) / np.linalg.norm(USUAL_WEIGHTS)
    relaxed = np.eye(len(usual)) - 0.9 * np.outer(size, size)
    penalty = relaxed @ np.diag(np.where(is_prior, PRIOR_PENALTY, WEIGHT_PENALTY)) @ relaxed
    hit = np.exp(-np.square(sample.offset / np.float32(near)).sum(axis=2) / 2) * ~sample.wrong_floor + np.float32(1e-4)
    floor_cost = sample.wrong_floor * np.float32(4 * near)
    terms = sample.terms.reshape(-1, len(usual))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        score = (terms @ weights.astype(np.float32)).reshape(hit.shape) + sample.log_weight
        p = np.exp(score - score.max(axis=1, keepdims=True))
        p /= p.sum(axis=1, keepdims=True)
        fix, found = (p[:, None] @ sample.offset)[:, 0], (p * hit).sum(axis=1, keepdims=True)
        miss = np.sqrt(np.square(fix).sum(axis=1, keepdims=True) + np.float32(near**2 / 4))
        error = float((miss.sum(dtype=float) + (p * floor_cost).sum(dtype=float)) / len(p))
        cost = (sample.offset @ (fix / miss)[:, :, None])[:, :, 0] + floor_cost
        slope = p * ((cost - (p * cost).sum(axis=1, keepdims=True)) * np.float32(2 / error) + (1 - hit / found) / 2)
        change = weights - usual
        value = 2 * len(p) * np.log(error) - np.log(found).sum(dtype=float) / 2 + change @ penalty @ change
        return value, slope.ravel() @ terms + 2 * penalty @ change

    fixed = is_prior & (not learn_prior)
    bounds = [(value, value) if stays else (0, None) for value, stays in zip(usual, fixed, strict=True)]
    return minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 25, "ftol": 1e-6}).x


def _outcomes(trial: Trial, calibration: Calibration) -> np.ndarray:
    positioner = Positioner(replace(trial.map, calibration=calibration))
    fixes = positioner.fixes(trial.heard)
    checks = positioner.fit_check.measures(trial.heard, 0.0, fixes)
    return np.stack([np.hypot(*(fixes.xy - trial.xy).T), fixes.spread, fixes.floor_index == trial.floor_index, *checks])

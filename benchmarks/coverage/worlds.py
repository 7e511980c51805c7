"""Populations to draw test sets from. Scores are normal within each class.

A world's `draw` takes a generator and one lead for each model: how much further than usual that
model separates the classes. It gives the truth, the models' predictions and the call's options.
"""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy.special import ndtri, softmax

import gpueval as ge

POPULATION = 1_000_000


def gap_for(auc):
    return float(np.sqrt(2) * ndtri(auc))


def _noise(rng, models, shape, shared=0.5):
    """Standard normal, with a correlation of `shared` between models."""
    apart = rng.normal(size=(models, *shape))
    return np.sqrt(shared) * rng.normal(size=shape) + np.sqrt(1 - shared) * apart


@dataclass(frozen=True, eq=False)
class Binary:
    rows: int
    positives: float  # their number, or with `fixed=False` its expectation
    gap: float = gap_for(0.85)
    recall: float | None = None  # at the threshold; by default that lies midway
    fixed: bool = True
    groups: int = 0
    unequal: float = 0.0  # the standard deviation of the logarithms of the groups' sizes
    within: float = 0.5  # the share of the noise that a group's rows of one class have in common
    pure: bool = False  # whether a group has one class, as a patient's scans do
    weights: float = 0.0  # the standard deviation of their logarithms
    shared: float = 0.5
    options: dict = field(default_factory=dict)

    def population(self):
        positives = self.positives * POPULATION // self.rows
        return replace(self, rows=POPULATION, positives=positives, groups=0, weights=0.0)

    def draw(self, rng, leads=(0.0,)):
        rows, leads = self.rows, np.array(leads)[:, None]
        threshold = self.gap / 2 if self.recall is None else self.gap - ndtri(self.recall)
        options = {"task": "binary", "threshold": threshold} | self.options
        y = np.arange(rows) < self.positives
        if not self.fixed or self.groups:
            y = rng.random(rows) < self.positives / rows
        noise = _noise(rng, len(leads), (rows,), self.shared)
        if self.groups:
            sizes = rng.lognormal(0, self.unequal, self.groups)
            ids = (np.cumsum(sizes) / sizes.sum()).searchsorted((np.arange(rows) + 0.5) / rows)
            y = (rng.random(self.groups) < self.positives / rows)[ids] if self.pure else y
            common = _noise(rng, len(leads), (self.groups, 2), self.shared)[:, ids, 1 * y]
            noise = np.sqrt(self.within) * common + np.sqrt(1 - self.within) * noise
            options["groups"] = ids
        if self.weights:
            options["sample_weight"] = rng.lognormal(0, self.weights, rows)
        return y, (self.gap + leads) * y - leads / 2 + noise, options


@dataclass(frozen=True, eq=False)
class Multiclass:
    rows: int
    classes: int
    gap: float = 2.0
    tail: float = 0.0  # class c has a share in proportion to (c + 1) ** -tail
    options: dict = field(default_factory=dict)

    def population(self):
        return replace(self, rows=min(POPULATION // 2, 20 * POPULATION // self.classes))

    def draw(self, rng, leads=(0.0,)):
        shares = np.arange(1.0, self.classes + 1) ** -self.tail
        y = rng.choice(self.classes, self.rows, p=shares / shares.sum())
        logits = _noise(rng, len(leads), (self.rows, self.classes))
        logits[:, np.arange(self.rows), y] += self.gap + np.array(leads)[:, None]
        return y, softmax(logits, axis=-1), {"task": "multiclass"} | self.options


@dataclass(frozen=True, eq=False)
class Multilabel:
    rows: int
    labels: int
    gap: float = 2.5

    def population(self):
        return replace(self, rows=POPULATION // 2)

    def draw(self, rng, leads=(0.0,)):
        y = rng.random((self.rows, self.labels)) < np.linspace(0.15, 0.4, self.labels)
        # Half of the noise is the row's, so its labels err together.
        noise = _noise(rng, len(leads), y.shape) + _noise(rng, len(leads), (self.rows, 1))
        gaps = self.gap + np.array(leads)[:, None, None]
        return y, gaps * (y - 0.5) + noise / np.sqrt(2), {"task": "multilabel", "threshold": 0}


@dataclass(frozen=True, eq=False)
class Masks:
    """Images of 12 x 12 pixels, each with a foreground share and a difficulty of its own."""

    images: int

    def population(self):
        return Masks(40_000)

    def draw(self, rng, leads=(0.0,)):
        y = rng.random((self.images, 12, 12)) < rng.beta(2, 6, (self.images, 1, 1))
        gaps = 3 + 0.7 * _noise(rng, len(leads), (self.images, 1, 1))
        gaps += np.reshape(leads, (-1, 1, 1, 1))
        scores = gaps * (y - 0.5) + _noise(rng, len(leads), y.shape)
        return y, scores, {"task": "binary", "threshold": 0}


def for_metric(options, metric):
    """A call refuses a threshold for nothing, so areas go without."""
    is_area = metric.startswith(("roc_auc", "average_precision"))
    is_area |= "@" in metric or metric.startswith(("best_", "eer", "roc_curve", "pr_curve"))
    return {name: value for name, value in options.items() if name != "threshold" or not is_area}


@cache
def true_value(world, metric):
    """In closed form where there is one, and else on a very large sample."""
    if isinstance(world, Binary) and metric == "recall" and world.recall:
        return world.recall
    y, scores, options = world.population().draw(np.random.default_rng(0))
    options = {name: each for name, each in options.items() if name not in ("stratify", "groups")}
    return ge.evaluate(y, scores[0], metrics=metric, **for_metric(options, metric))[metric]

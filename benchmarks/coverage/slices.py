"""The rows on slices: each slice's interval, and those of a mean, a worst value and a gap."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

import gpueval as ge
from benchmarks.coverage.worlds import gap_for


@dataclass(frozen=True, eq=False)
class Sites:
    """Binary rows in slices, each with a true "roc_auc", "accuracy" or "recall".

    Each row of `values` is a model's. With `groups`, a group's rows lie in every slice and share
    half of their noise. It helps in every other slice and harms in the rest: the hardest case.
    """

    metric: str
    sizes: tuple[int, ...]
    values: tuple = (0.8,)
    prevalence: float = 0.3
    groups: int = 0
    weights: float = 0.0  # the standard deviation of their logarithms

    def true_values(self):
        values = np.atleast_2d(self.values)
        return np.broadcast_to(values, (len(values), len(self.sizes)))

    def draw(self, rng):
        ids, values = np.repeat(np.arange(len(self.sizes)), self.sizes), self.true_values()
        y, options = rng.random(len(ids)) < self.prevalence, {"task": "binary", "by": ids}
        noise = (rng.normal(size=len(ids)) + rng.normal(size=(len(values), len(ids)))) / np.sqrt(2)
        if self.groups:
            options["groups"] = groups = np.arange(len(ids)) % self.groups
            noise = (noise + rng.normal(size=self.groups)[groups] * (-1) ** ids) / np.sqrt(2)
        if self.weights:
            options["sample_weight"] = rng.lognormal(0, self.weights, len(ids))
        if self.metric == "roc_auc":
            return y, np.vectorize(gap_for)(values)[:, ids] * y + noise, options
        return y, y ^ (ndtr(noise) > values[:, ids]), options


@dataclass(frozen=True)
class Clinics:
    """Slices of 100 rows, whose accuracies come from a skewed population with a mean of 0.9."""

    count: int
    metric = "accuracy"

    def draw(self, rng):
        return Sites("accuracy", (100,) * self.count, rng.beta(9, 1, self.count)).draw(rng)

    def true_values(self):
        return np.array([0.9])


@dataclass(frozen=True)
class Scans:
    """Masks of 16 x 16 pixels. Most get a Dice near 0.9, with a long tail of poor ones.

    `failures` is the share of cases in which a model also misses the organ altogether.
    """

    cases: int
    spread: float = 1.0  # the standard deviation of the log-odds of a pixel's being wrong
    failures: float = 0.0
    metric = "dice"

    def draw(self, rng, leads=(0.0,)):
        shape = (len(leads), self.cases, 1, 1)
        y = rng.random((self.cases, 16, 16)) < rng.uniform(0.15, 0.4, shape[1:])
        hardness = self.spread * (rng.normal(size=shape[1:]) + rng.normal(size=shape)) / np.sqrt(2)
        odds = np.exp(hardness - 3.2 - np.reshape(leads, (-1, 1, 1, 1)))
        pred = y ^ (rng.random((len(leads), *y.shape)) < odds / (1 + odds))
        return y, pred & (rng.random(shape) >= self.failures), {"task": "binary", "by": "case"}

    def true_values(self):
        y, pred, _ = replace(self, cases=40_000).draw(np.random.default_rng(0))
        return 2 * (y & pred).sum(axis=(2, 3)) / (y.sum(axis=(1, 2)) + pred.sum(axis=(2, 3)))


class SliceCoverage:
    """With no summary, the share of the slices whose intervals hold."""

    HEADINGS = ("Covers, by slice", "Width", "Percentile covers", "Percentile width")

    def __init__(self, title, world, summary, stratify=False):
        self.title, self.world, self.truth = title, world, None
        self.options = {"metrics": world.metric, "summary": summary, "stratify": stratify}

    def measure(self, rng, seed):
        if self.truth is None:
            summaries = {None: np.ravel, "mean": np.mean, "worst": np.min, "gap": np.ptp}
            self.truth = summaries[self.options["summary"]](self.world.true_values())
        y, pred, options = self.world.draw(rng)
        (found,) = ge.bootstrap(y, pred[0], seed=seed, **options | self.options).values()
        both = (found.low, found.high), np.nanquantile(found.samples, [0.025, 0.975], axis=-1)
        holds = [((low <= self.truth) & (self.truth <= high), high - low) for low, high in both]
        return [np.mean(figure) for pair in holds for figure in pair]


@dataclass(frozen=True)
class SliceAlarms:
    title: str
    equal: object  # a function of a generator, which draws two models with equal summaries
    unequal: object
    options: dict

    HEADINGS = ("False alarms, by slice", "Power")

    def measure(self, rng, seed):
        drawn = (draw(rng) for draw in (self.equal, self.unequal))
        results = (ge.compare(y, pred, seed=seed, **more | self.options) for y, pred, more in drawn)
        return [result.p_value[0, 1] < 0.05 for result in results]


def _of_scans(title, scans):
    draws = (lambda rng, lead=lead: scans.draw(rng, (0.0, lead)) for lead in (0.0, 0.8))
    return SliceAlarms(title, *draws, {"metric": "dice", "summary": "mean"})


def _of_sites(title, summary, first, second, better, size=300, **options):
    worlds = (Sites("accuracy", (size,) * len(first), (first, other)) for other in (second, better))
    options |= {"metric": "accuracy", "summary": summary}
    return SliceAlarms(title, *(world.draw for world in worlds), options)


_UNEQUAL = (30, 60, 200, 1000)
_EQUAL_SLICES = {
    "accuracy, 2 slices of 500": Sites("accuracy", (500,) * 2),
    "accuracy, 5 slices of 30": Sites("accuracy", (30,) * 5),
    "recall 0.95, slices of 30 to 1,000": Sites("recall", _UNEQUAL, (0.95,)),
    "AUC, 10 slices of 60": Sites("roc_auc", (60,) * 10),
    "accuracy 0.95, 300 slices of 10": Sites("accuracy", (10,) * 300, (0.95,)),
    "accuracy, 2 slices across 25 groups": Sites("accuracy", (200,) * 2, groups=25),
    "accuracy, 4 slices, log-normal weights": Sites("accuracy", (100,) * 4, weights=1.0),
}
_SPREAD = Sites("roc_auc", (200,) * 4, (0.7, 0.8, 0.85, 0.9))
SLICES = [
    SliceCoverage("Each AUC, slices of 30 to 1,000", Sites("roc_auc", _UNEQUAL, (0.9,)), None),
    SliceCoverage(
        "Each recall 0.95, slices of 30 to 1,000", Sites("recall", _UNEQUAL, (0.95,)), None
    ),
    SliceCoverage(
        "Each accuracy, 4 slices across 10 groups", Sites("accuracy", (100,) * 4, groups=10), None
    ),
    *(
        SliceCoverage(f"Gap of equal {title}", world, "gap")
        for title, world in _EQUAL_SLICES.items()
    ),
    SliceCoverage("Gap of AUCs from 0.7 to 0.9, 4 slices of 200", _SPREAD, "gap"),
    *(
        SliceCoverage(f"Worst of equal {title}", world, "worst")
        for title, world in list(_EQUAL_SLICES.items())[2:5]
    ),
    SliceCoverage("Worst of AUCs from 0.7 to 0.9, 4 slices of 200", _SPREAD, "worst"),
    *(SliceCoverage(f"Mean Dice, {k} cases", Scans(k), "mean") for k in (5, 20, 500)),
    SliceCoverage("Mean Dice, 20 cases, a very long tail", Scans(20, 1.8), "mean"),
    *(
        SliceCoverage(
            f"Mean Dice, 20 cases, {share:.0%} fail outright", Scans(20, 0.5, share), "mean"
        )
        for share in (0.05, 0.1)
    ),
    SliceCoverage("Mean accuracy, 20 skewed slices of 100", Clinics(20), "mean"),
    SliceCoverage("Mean AUC, 4 fixed slices of 200", _SPREAD, "mean", stratify=True),
    SliceCoverage(
        "Mean accuracy, 200 fixed slices of 2", Sites("accuracy", (2,) * 200), "mean", stratify=True
    ),
    *(_of_scans(f"Mean Dice, {k} cases", Scans(k)) for k in (6, 20)),
    _of_scans("Mean Dice, 20 cases, 10% fail outright", Scans(20, 0.5, 0.1)),
    _of_sites(
        "Mean accuracy, 100 fixed slices of 3",
        "mean",
        (0.8,) * 100,
        (0.8,) * 100,
        (0.9,) * 100,
        3,
        stratify=True,
    ),
    _of_sites("Worst accuracy, 8 equal slices", "worst", (0.8,) * 8, (0.8,) * 8, (0.9,) * 8),
    _of_sites(
        "Worst accuracy, 8 equal slices against one poor one",
        "worst",
        (0.8,) * 8,
        (0.8,) + (0.95,) * 7,
        (0.9,) + (0.95,) * 7,
    ),
    _of_sites(
        "Gap in accuracy, 4 slices", "gap", (0.7, 0.7, 0.9, 0.9), (0.7, 0.8, 0.8, 0.9), (0.85,) * 4
    ),
]

"""The rows of the tables. Each case measures one data set, and its row is the mean of those."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

import gpueval as ge
from benchmarks.coverage.worlds import (
    Binary,
    Masks,
    Multiclass,
    Multilabel,
    for_metric,
    gap_for,
    true_value,
)


@dataclass(frozen=True)
class Coverage:
    title: str
    world: Any
    metric: str

    HEADINGS = ("Covers", "Width", "Percentile covers", "Percentile width")

    def measure(self, rng, seed):
        y, scores, options = self.world.draw(rng)
        options = for_metric(options, self.metric)
        found = ge.bootstrap(y, scores[0], metrics=self.metric, seed=seed, **options)[self.metric]
        if np.isnan(found.estimate):
            return [np.nan] * 4
        truth, (low, high) = self.truth(), np.nanquantile(found.samples, [0.025, 0.975])
        return (
            found.low <= truth <= found.high,
            found.high - found.low,
            low <= truth <= high,
            high - low,
        )

    def truth(self):
        return true_value(self.world, self.metric)


class DelongCoverage(Coverage):
    """Beside the normal interval, in the percentile interval's place."""

    def measure(self, rng, seed):
        y, scores, _ = self.world.draw(rng)
        both = (ge.delong(y, scores[0], method=method) for method in ("auto", "normal"))
        return [each for i in both for each in (i.low <= self.truth() <= i.high, i.high - i.low)]


class ClassicalCoverage(Coverage):
    """Of the named methods, and of the default when groups that exist are not passed."""

    HEADINGS = ("Auto", "Percentile", "Basic", "BCa", "Auto, `groups` left out")

    def measure(self, rng, seed):
        y, scores, options = self.world.draw(rng)
        options = for_metric(options, self.metric) | {"metrics": self.metric, "seed": seed}
        ways = [{"method": name} for name in ("auto", "percentile", "basic", "bca")]
        reports = [ge.bootstrap(y, scores[0], **options | way) for way in [*ways, {"groups": None}]]
        return [r[self.metric].low <= self.truth() <= r[self.metric].high for r in reports]


class RunCoverage(Coverage):
    """Of a method's mean over three runs, which vary so little that this is the usual value."""

    def measure(self, rng, seed):
        y, scores, options = self.world.draw(rng, rng.normal(0, 0.15, 6))
        methods, options = np.split(scores, 2), for_metric(options, self.metric)
        found = ge.compare(y, methods, metric=self.metric, runs=True, seed=seed, **options).interval
        both = (found.low[0], found.high[0]), np.quantile(found.samples[0], [0.025, 0.975])
        return [each for low, high in both for each in (low <= self.truth() <= high, high - low)]


@dataclass(frozen=True)
class Alarms:
    title: str
    world: Any
    metric: str
    lead: float = 0.8  # of the better model, where power is measured

    HEADINGS = ("False alarms", "Power", "z test's false alarms", "z test's power")

    def measure(self, rng, seed):
        found = [self.p_values(rng, seed, lead) for lead in (0.0, self.lead)]
        return np.transpose(found).ravel() < 0.05

    def p_values(self, rng, seed, lead):
        y, scores, options = self.draw(rng, lead)
        result = ge.compare(y, scores, metric=self.metric, seed=seed, **options)
        return result.p_value[0, 1], self.z_test(result)

    def draw(self, rng, lead):
        y, scores, options = self.world.draw(rng, (0.0, lead))
        return y, scores, for_metric(options, self.metric)

    def z_test(self, result):
        spread = np.nanstd(np.diff(result.interval.samples, axis=0), ddof=1)
        return 2 * ndtr(-abs(result.difference[0, 1]) / spread) if spread else np.nan


class FewDisagreements(Alarms):
    """`world` is the number of positive rows on which the models differ."""

    def draw(self, rng, lead):
        y = np.arange(200) < 100
        second_wins = rng.random(self.world) < 0.5 + lead / 2
        pred = np.array([y, y]) ^ (np.arange(200) % 10 == 9)
        pred[:, : self.world] = ~second_wins, second_wins
        return y, pred, {"task": "binary"}


@dataclass(frozen=True)
class RunAlarms(Alarms):
    runs: tuple[int, int] = (5, 5)
    between: float = 0.2  # the standard deviation of a run's lead

    def draw(self, rng, lead):
        leads = np.repeat([0.0, lead], self.runs) + rng.normal(0, self.between, sum(self.runs))
        y, scores, options = self.world.draw(rng, leads)
        methods = dict(zip("ab", np.split(scores, self.runs[:1]), strict=True))
        return y, methods, for_metric(options, self.metric) | {"runs": True}


@dataclass(frozen=True)
class ManyModels:
    title: str
    world: Any
    metric: str
    models: int
    deficit: float  # of all models but the first, where power is measured

    HEADINGS = ("An equal model is worse", "Bound holds", "Winner's interval holds", "Power")

    def measure(self, rng, seed):
        equal, unequal = (self.compared(rng, seed, deficit) for deficit in (0.0, self.deficit))
        truth, winner = true_value(self.world, self.metric), equal.ranking[0]
        return (
            np.mean(~equal.tied_with_best),
            equal.best_lower_bound <= truth,
            equal.interval.low[winner] <= truth <= equal.interval.high[winner],
            np.mean(~unequal.tied_with_best[1:]),
        )

    def compared(self, rng, seed, deficit):
        y, scores, options = self.world.draw(rng, [0.0] + [-deficit] * (self.models - 1))
        options = for_metric(options, self.metric)
        return ge.compare(y, scores, metric=self.metric, seed=seed, **options)


@dataclass(frozen=True)
class Threshold:
    title: str
    world: Binary
    metric: str
    at_least: dict

    HEADINGS = ("Misses", "Reachable", "Misses without `confidence`")

    def measure(self, rng, seed):
        y, scores, _ = self.world.draw(rng)
        sweep = ge.sweep(y, scores[0], task="binary")
        sure, plain = (
            sweep.best_threshold(self.metric, self.at_least, confidence=level)
            for level in (0.95, None)
        )
        return self.misses(sure), sure.reachable, self.misses(plain)

    def misses(self, point):
        share = self.world.positives / self.world.rows
        recall, specificity = ndtr(self.world.gap - point.threshold), ndtr(point.threshold)
        tp, fp = share * recall, (1 - share) * (1 - specificity)
        true = {"recall": recall, "specificity": specificity, "f1": 2 * tp / (tp + fp + share)}
        true["precision"] = tp / (tp + fp) if tp else 1.0
        return point.reachable and any(true[name] < low for name, low in self.at_least.items())


_RARE = Binary(200, 10, 2.0, fixed=False)
_SHY = Binary(500, 10, 2.0, recall=0.15, fixed=False, shared=0.0)  # one or two alarms, or none
_GROUPED = Binary(600, 240, gap_for(0.8))
_UNEQUAL = replace(_GROUPED, groups=10, unequal=1.5)
_TWENTY = Binary(300, 120, shared=0.0)
_STRATA = Binary(120, 15, 2.5, options={"stratify": True})
_SCANS = Binary(200, 80, 3.0, groups=40, within=0.9, pure=True)

# The cases for which the methods were made.
TARGETS = [
    Coverage("Recall 0.95, 20 positives", Binary(100, 20, recall=0.95), "recall"),
    Coverage("Recall 0.99, 100 positives", Binary(300, 100, recall=0.99), "recall"),
    *(
        Coverage(f"AUC {auc}, 10 positives, 40 negatives", Binary(50, 10, gap_for(auc)), "roc_auc")
        for auc in (0.8, 0.95, 0.98)
    ),
    Coverage("F1, about 10 positives", _RARE, "f1"),
    Coverage("Average precision, about 10 positives", _RARE, "average_precision"),
    Coverage(
        "Recall, log-normal weights, 50 positives",
        Binary(200, 50, recall=0.9, weights=1.0),
        "recall",
    ),
    *(Coverage(f"AUC, {k} groups", replace(_GROUPED, groups=k), "roc_auc") for k in (3, 5, 10, 20)),
    Coverage("AUC, 10 very unequal groups", _UNEQUAL, "roc_auc"),
    Coverage("AUC 0.85, 1,000 rows", Binary(1000, 300, fixed=False), "roc_auc"),
    Coverage(
        "Macro F1, 100 long-tailed classes, 500 rows", Multiclass(500, 100, 3.5, 1.0), "f1_macro"
    ),
    Coverage(
        "Average precision 0.2, about 10 positives", replace(_RARE, gap=1.0), "average_precision"
    ),
    Coverage("MCC, about 10 positives", _RARE, "mcc"),
    Coverage(
        "Accuracy 0.98, 20 groups, few with errors",
        Binary(1000, 500, 4.0, groups=20, within=0.8),
        "accuracy",
    ),
    Coverage("F1, one or two hits among about 10 positives", _SHY, "f1"),
    Coverage("MCC, one or two hits among about 10 positives", _SHY, "mcc"),
    FewDisagreements("Accuracy, models that differ on 4 rows", 4, "accuracy"),
    *(
        Alarms(f"Average precision, {k} positives", Binary(200, k, 1.5), "average_precision", 1.5)
        for k in (5, 10)
    ),
    Alarms("F1, 10 positives", Binary(200, 10, 2.5), "f1"),
    Alarms("MCC, one or two hits among about 10 positives", _SHY, "mcc", 2.0),
    *(Alarms(f"AUC, {k} groups", replace(_GROUPED, groups=k), "roc_auc") for k in (2, 5, 10)),
    Alarms("AUC, 10 very unequal groups", _UNEQUAL, "roc_auc"),
    RunAlarms("AUC, two methods of 5 runs", Binary(500, 200, shared=0.8), "roc_auc", 0.5),
    RunAlarms(
        "Accuracy, methods of 2 and 8 runs", Binary(1000, 400, shared=0.95), "accuracy", 0.8, (2, 8)
    ),
    Alarms("AUC, 20 positives", Binary(200, 20, 1.2), "roc_auc", 1.2),
    ManyModels(
        "AUC 0.85 of 20 models; 19 at 0.75 for power",
        _TWENTY,
        "roc_auc",
        20,
        gap_for(0.85) - gap_for(0.75),
    ),
    Threshold("Recall 0.9, 50 positives", Binary(250, 50), "specificity", {"recall": 0.9}),
]

# Other metrics, tasks and designs, which no constant or rule was chosen to fit.
OTHERS = [
    Coverage(
        "Precision, about 15 alarms", Binary(150, 15, 4.0, recall=0.8, fixed=False), "precision"
    ),
    Coverage("FPR 0.02, 80 negatives", Binary(100, 20, 4.1), "fpr"),
    Coverage("Kappa, 30 rows", Binary(30, 12, 3.0, fixed=False), "kappa"),
    Coverage("Balanced accuracy, 8 positives", Binary(400, 8, 2.5), "balanced_accuracy"),
    Coverage("F2, strata, 15 positives", _STRATA, "f2"),
    Coverage("Average precision, strata, 15 positives", _STRATA, "average_precision"),
    Coverage("AUC, log-normal weights, 100 rows", Binary(100, 30, 2.0, weights=1.5), "roc_auc"),
    Coverage("Recall, 40 patients with 5 near-equal scans", _SCANS, "recall"),
    Coverage("Average precision, 10 groups", Binary(500, 100, 1.5, groups=10), "average_precision"),
    Coverage("Accuracy, 8 groups", Binary(400, 200, 2.5, groups=8), "accuracy"),
    Coverage("Macro F1, 5 classes, 100 rows", Multiclass(100, 5, 2.5, 0.7), "f1_macro"),
    Coverage("MCC, 4 classes, 40 rows", Multiclass(40, 4, 3.0), "mcc"),
    Coverage("Quadratic kappa, 5 classes, 80 rows", Multiclass(80, 5, 3.0), "kappa_quadratic"),
    Coverage("Macro AUC, 3 classes, 45 rows", Multiclass(45, 3, 2.5), "roc_auc_macro"),
    Coverage("Top-3 accuracy, 10 classes, 100 rows", Multiclass(100, 10, 2.7), "top3_accuracy"),
    Coverage("Micro F1, 6 labels, 30 rows", Multilabel(30, 6, 3.5), "f1_micro"),
    Coverage(
        "Macro average precision, 6 labels, 100 rows", Multilabel(100, 6), "average_precision_macro"
    ),
    Coverage("Hamming loss, 6 labels, 30 rows", Multilabel(30, 6, 4.0), "hamming_loss"),
    *(Coverage(f"Dice, {k} images", Masks(k), "f1") for k in (6, 20)),
    Coverage("AUC 0.98, 10,000 rows", Binary(10_000, 3000, gap_for(0.98)), "roc_auc"),
    RunCoverage("Accuracy, the mean of 3 runs", Binary(1000, 400, shared=0.95), "accuracy"),
    DelongCoverage("`delong`, AUC 0.95, 10 positives", Binary(50, 10, gap_for(0.95)), "roc_auc"),
    *(Alarms(f"AUC, {k} positives", Binary(200, k, 1.2), "roc_auc", 1.2) for k in (5, 10, 40)),
    Alarms("AUC, log-normal weights, 100 rows", Binary(100, 40, 1.0, weights=1.0), "roc_auc"),
    FewDisagreements("Recall, models that differ on 4 rows", 4, "recall"),
    FewDisagreements("F1, models that differ on 8 rows", 8, "f1"),
    Alarms("MCC, about 10 positives", _RARE, "mcc"),
    Alarms("Precision, strata, 15 positives", _STRATA, "precision"),
    Alarms("Accuracy, log-normal weights, 100 rows", Binary(100, 40, weights=1.5), "accuracy", 1.5),
    Alarms("Recall, 40 patients with 5 near-equal scans", replace(_SCANS, gap=1.5), "recall", 1.5),
    Alarms("Macro F1, 5 classes, 100 rows", Multiclass(100, 5, 2.0, 0.7), "f1_macro"),
    Alarms("Macro AUC, 6 labels, 40 rows", Multilabel(40, 6, 1.5), "roc_auc_macro"),
    Alarms("Dice, 6 images", Masks(6), "f1"),
    *(
        RunAlarms(
            f"Accuracy, methods of {a} and {b} runs",
            Binary(1000, 400, shared=0.95),
            "accuracy",
            0.8,
            (a, b),
        )
        for a, b in ((2, 2), (3, 3), (3, 10))
    ),
    ManyModels(
        "Accuracy of 8 correlated models, 200 rows", Binary(200, 80, 2.0), "accuracy", 8, 0.6
    ),
    ManyModels("AUC of 5 models, 10 groups", replace(_GROUPED, groups=10), "roc_auc", 5, 0.8),
    Threshold("Specificity 0.95, 200 negatives", Binary(250, 50), "recall", {"specificity": 0.95}),
    Threshold(
        "Precision 0.8, 1,000 rows",
        Binary(1000, 300, 2.0, fixed=False),
        "recall",
        {"precision": 0.8},
    ),
    Threshold(
        "Precision 0.9, hardly reachable",
        Binary(3000, 1500, 0.9, fixed=False),
        "recall",
        {"precision": 0.9},
    ),
    Threshold("F1 0.7, 500 rows", Binary(500, 150, 2.0, fixed=False), "recall", {"f1": 0.7}),
    Threshold(
        "Recall 0.7 and precision 0.6",
        Binary(500, 150, 2.0, fixed=False),
        "npv",
        {"recall": 0.7, "precision": 0.6},
    ),
]

OTHERS += [
    ClassicalCoverage(
        f"{name}, 1,000 rows in 200 groups", Binary(1000, 300, 1.2, groups=200, pure=True), metric
    )
    for name, metric in (("AUC", "roc_auc"), ("F1", "f1"))
]


def simulate(case, trials):
    """The case's figures, by heading. Data sets on which a metric is undefined are left out."""
    entropy = list(case.title.encode())
    found = [case.measure(np.random.default_rng([seed, *entropy]), seed) for seed in range(trials)]
    return dict(zip(case.HEADINGS, np.nanmean(np.array(found, float), axis=0), strict=True))

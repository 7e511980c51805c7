"""The rows for the metrics of a curve, whose threshold each resample chooses again."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

import gpueval as ge
from benchmarks.coverage.cases import Alarms, Coverage
from benchmarks.coverage.worlds import Binary, Multilabel, for_metric, gap_for, true_value


class TopCoverage(Coverage):
    """The truth of "precision@k" is the precision of the same share of the population."""

    def truth(self):
        k = int(self.metric.partition("@")[2]) * self.world.population().rows // self.world.rows
        return true_value(self.world, f"precision@{k}")


@dataclass(frozen=True)
class Band:
    """Each of a curve's 101 points is an interval of its own."""

    title: str
    world: Binary
    metric: str

    HEADINGS = ("Covers, at 1%", "Covers, at 10%", "Covers, at 50%", "Covers, at 90%", "Whole band")

    def measure(self, rng, seed):
        y, scores, options = self.world.draw(rng)
        options = for_metric(options, self.metric)
        found = ge.bootstrap(y, scores[0], metrics=self.metric, seed=seed, **options)[self.metric]
        truth = self.truth()
        holds = (found.low <= truth + 1e-9) & (truth - 1e-9 <= found.high)
        return [*holds[[1, 10, 50, 90]], holds[1:100].all()]

    def truth(self):
        cuts, steps = np.linspace(12, -9, 20_001), np.arange(101) / 100
        recall, fpr = ndtr(self.world.gap - cuts), ndtr(-cuts)
        if self.metric == "roc_curve":
            return np.interp(steps, fpr, recall)
        tp, fp = recall * self.world.positives, fpr * (self.world.rows - self.world.positives)
        return np.interp(steps, recall, tp / (tp + fp))


_POINT = "recall@specificity>=0.95"
_FEW = Binary(100, 20)
_STRONG = Binary(100, 20, gap_for(0.98))
_RARE = Binary(1000, 20, gap_for(0.9), fixed=False)
_LARGE = Binary(1000, 300, gap_for(0.95), fixed=False)

SHAPED_ON = [
    *(
        Coverage(f"`{metric}`, 20 positives in 100 rows", _FEW, metric)
        for metric in (
            "recall@fpr<=0.01",
            "recall@fpr<=0.2",
            "specificity@recall>=0.9",
            "precision@recall>=0.9",
            "recall@precision>=0.8",
            "best_f1",
            "best_youden",
            "eer",
            "roc_auc@fpr<=0.1",
        )
    ),
    TopCoverage("`precision@5`, 20 positives in 100 rows", _FEW, "precision@5"),
    Coverage(
        "`specificity@recall>=0.99`, AUC 0.98, 20 positives", _STRONG, "specificity@recall>=0.99"
    ),
    Coverage(
        "`recall@fpr<=0.01`, 50 negatives", Binary(250, 200, gap_for(0.9)), "recall@fpr<=0.01"
    ),
    Coverage("`best_mcc`, about 20 positives in 1,000 rows", _RARE, "best_mcc"),
    Coverage("`eer`, 1,000 rows", _LARGE, "eer"),
    Coverage("`best_f1_macro`, 30 labels", Multilabel(120, 30), "best_f1_macro"),
    Coverage("`best_f1`, 10,000 rows", Binary(10_000, 3000), "best_f1"),
    Coverage(f"`{_POINT}`, 10,000 rows", Binary(10_000, 3000), _POINT),
    Coverage("`recall@fpr<=0.01`, 15 groups", Binary(2000, 600, groups=15), "recall@fpr<=0.01"),
    Alarms("`recall@fpr<=0.01`, 50 negatives", Binary(250, 200), "recall@fpr<=0.01", 1.5),
    Band("`roc_curve`, 20 positives in 100 rows", _FEW, "roc_curve"),
    Band("`pr_curve`, 20 positives in 100 rows", _FEW, "pr_curve"),
]

_GROUPED = Binary(400, 120, groups=15)
CURVES = [
    *SHAPED_ON,
    Coverage(f"`{_POINT}`, 15 groups", _GROUPED, _POINT),
    Coverage(f"`{_POINT}`, log-normal weights", Binary(200, 40, weights=1.0), _POINT),
    Coverage(
        "`fpr@recall>=0.95`, strata", replace(_FEW, options={"stratify": True}), "fpr@recall>=0.95"
    ),
    Coverage("`recall_macro@fpr<=0.1`, 6 labels", Multilabel(120, 6), "recall_macro@fpr<=0.1"),
    *(
        Alarms(f"`{metric}`, 20 positives", _FEW, metric, 1.5)
        for metric in (_POINT, "best_f1", "eer")
    ),
    *(
        Alarms(f"`{metric}`, 200 of each class", Binary(400, 200), metric, 1.0)
        for metric in ("recall@fpr<=0.01", "recall@precision>=0.95", "roc_auc@fpr<=0.02")
    ),
    Alarms("`precision@10`, 20 positives", _FEW, "precision@10", 1.5),
]

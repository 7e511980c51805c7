"""Rows for log loss, the Brier score and ECE, on models that are calibrated and that are not."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from benchmarks.coverage.cases import Alarms, Coverage
from benchmarks.coverage.worlds import Binary, Multiclass, Multilabel, gap_for


@dataclass(frozen=True, eq=False)
class Risks:
    """A `Binary` or `Multilabel` world's scores as probabilities, whose logits are `boldness` times
    the calibrated ones, plus `shift`. With 1 and 0, a binary world's ECE is 0.
    """

    scores: Any
    boldness: float = 1.0
    shift: float = 0.0

    def population(self):
        return replace(self, scores=self.scores.population())

    def draw(self, rng, leads=(0.0,)):
        world = self.scores
        y, scores, options = world.draw(rng, leads)
        logits = world.gap * (scores - options.pop("threshold"))
        if isinstance(world, Binary):
            logits += logit(world.positives / world.rows)
        return y, expit(self.boldness * logits + self.shift), options


@dataclass(frozen=True, eq=False)
class FailingGroups:
    """A sure model that is right on most groups, and on one in 15 no better than a guess."""

    groups: int
    rows: int = 40  # of each group

    def population(self):
        return replace(self, groups=50_000)

    def draw(self, rng, leads=(0.0,)):
        ids = np.arange(self.groups).repeat(self.rows)
        y, guess = rng.random((2, len(ids))) < 0.5
        says = np.where((rng.random(self.groups) < 1 / 15)[ids], guess, y)
        return y, np.where(says, 0.995, 0.005)[None], {"task": "binary", "groups": ids}


class CalibratedCoverage(Coverage):
    """Whether ECE's low end reaches 0. Even a very large sample's ECE is above that."""

    def truth(self):
        return 0.0


class CalibratedAlarms(Alarms):
    """Two calibrated models, of which one spreads over the bins, and so has a noisier ECE."""

    def draw(self, rng, lead):
        y, (sharp,), options = self.world.draw(rng)
        flat = np.full(len(y), self.world.scores.positives / len(y))
        return y, np.array([flat, expit((1 + 2 * lead) * logit(sharp))]), options


def _risks(rows, positives, auc=0.85, boldness=1.0, shift=0.0, **options):
    world = Binary(rows, positives, gap_for(auc), fixed=False, **options)
    return Risks(world, boldness, shift)


_CALIBRATED = {
    "20 positives in 40 rows": _risks(40, 20),
    "20 positives in 200 rows": _risks(200, 20),
    "20 positives in 2,000 rows": _risks(2000, 20),
    "20 positives in 100 rows, AUC 0.99": _risks(100, 20, 0.99),
    "20 positives in 100 rows, AUC 0.6": _risks(100, 20, 0.6),
    "300 positives in 1,000 rows": _risks(1000, 300),
    "50 positives under log-normal weights": _risks(200, 50, weights=1.0),
    "10 groups": _risks(400, 120, groups=10),
}
_OTHERS = {
    "20 positives in 100 rows, too bold": _risks(100, 20, 0.95, boldness=3.0),
    "20 positives in 40 rows, AUC 0.99, far too bold": _risks(40, 20, 0.99, boldness=8.0),
    "20 positives in 100 rows, AUC 0.99, far too bold": _risks(100, 20, 0.99, boldness=8.0),
    "20 positives in 200 rows, risks too high": _risks(200, 20, shift=1.0),
    "1,000 rows, one risk for all, a little too high": _risks(1000, 500, boldness=0.0, shift=0.1),
    "1,000 rows, a little too bold": _risks(1000, 300, boldness=1.3),
    "10,000 rows, risks too high": _risks(10_000, 3000, shift=1.0),
    "10 groups, of which one in 15 fails": FailingGroups(10),
    "10 classes, 200 rows": Multiclass(200, 10, gap=3.0),
}
_NAMES = {"log_loss": "Log loss", "brier": "Brier", "ece": "ECE"}

LOSSES = [
    *(
        (CalibratedCoverage if calibrated and metric == "ece" else Coverage)(
            f"{name}, {'calibrated, ' * calibrated}{title}", world, metric
        )
        for metric, name in _NAMES.items()
        for calibrated, worlds in ((True, _CALIBRATED), (False, _OTHERS))
        for title, world in worlds.items()
    ),
    *(
        Coverage(f"{name}, 5 labels, macro", Risks(Multilabel(150, 5)), f"{metric}_macro")
        for metric, name in _NAMES.items()
    ),
    *(
        Alarms(f"{name}, 20 positives in 200 rows", _risks(200, 20), metric)
        for metric, name in _NAMES.items()
    ),
    CalibratedAlarms("ECE, a flat and a sharp calibrated model", _risks(500, 150), "ece"),
]

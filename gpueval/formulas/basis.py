"""What a metric rests on: the rows whose number decides how sure it can be."""

from typing import NamedTuple

Bounds = tuple[float, float]
SHARE: Bounds = (0.0, 1.0)
SIGNED: Bounds = (-1.0, 1.0)
UNBOUNDED: Bounds = (-float("inf"), float("inf"))


class Basis(NamedTuple):
    """Each part is a set of rows, named by the one-vs-rest cells that hold them.

    A metric of two parts is as sure as the mean of a proportion of each.
    """

    parts: tuple[tuple[str, ...], ...]
    proportion: bool = False  # the metric is a count of its one part's rows, over their number
    worth: float = 1.0  # near a perfect value, one error moves the metric by 1 / (worth * rows)
    both_errors: bool = False  # among several classes, one error counts against two of them
    hit_weight: float = 1.0  # how many times a part's first cell counts, as tp does twice in F1


_POSITIVES, _NEGATIVES = ("tp", "fn"), ("fp", "tn")

POSITIVES = Basis((_POSITIVES,), proportion=True)
NEGATIVES = Basis((_NEGATIVES,), proportion=True)
PREDICTED_POSITIVES = Basis((("tp", "fp"),), proportion=True)
PREDICTED_NEGATIVES = Basis((("fn", "tn"),), proportion=True)
ALL_ROWS = Basis((_POSITIVES + _NEGATIVES,), proportion=True)
MEAN_OF_ROWS = ALL_ROWS._replace(proportion=False)
UNION = Basis((("tp", "fp", "fn"),), proportion=True, both_errors=True)
BOTH_SIDES = Basis((_POSITIVES, _NEGATIVES))
# Near chance, kappa of a rare class behaves as F1 does. But there it is in the middle of its range,
# where a score interval is wide already, so the size is only halved.
AGREEMENT = Basis((("tp", "fp", "fn"), ("tn", "fp", "fn")), both_errors=True, hit_weight=2**0.5)
RANKED_POSITIVES = Basis((_POSITIVES,), worth=2.0)
# For a function of the caller's, which may rest on either side alone.
RARER_SIDE = BOTH_SIDES._replace(worth=0.25)


def of_fbeta(beta: float) -> Basis:
    lesser = min(beta, 1 / beta) if beta else 0.0
    # Far from F1 it is nearly a recall or a precision, and the other kind of error adds little.
    rests_on = UNION if lesser >= 0.5 else POSITIVES if beta > 1 else PREDICTED_POSITIVES
    worth = 1 + lesser * lesser
    return rests_on._replace(proportion=False, worth=worth, hit_weight=worth)

"""Hypothesis strategies for `Case`."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, TASKS

from .cases import FLOATS, INTEGERS, LAYOUTS, Case
from .limits import FORCED_SMALL

SAMPLES = [(0,), (1,), (3,), (31,), (64,), (130,), (515,), (1100,), (2, 0), (5, 41), (3, 4, 37)]
SAMPLES += [(2, 3, 2, 5), (2, 1, 3, 2, 2, 3)]

limits = st.sampled_from([FORCED_SMALL, {}, FORCED_SMALL | {"SHARED_BYTES": 4096}])


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def cases(draw, labels=True, faults=False, sliced=False):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    task = one_of(*TASKS)
    scores = task == MULTILABEL or not labels or one_of(True, True, False)
    samples = one_of(*SAMPLES)
    if sliced and draw(st.booleans()):
        samples = one_of((5, 41), (3, 4, 37), (2, 1030), (7, 64))
    classes = one_of(1, 2, 3, 5, 8, 21, 37, *([] if max(samples) > 200 else [100]))
    narrow = ("bool",) if task != MULTICLASS else ()
    truth = one_of("int64", "uint8", *INTEGERS, *FLOATS, *narrow)
    pred = one_of(*FLOATS, *FLOATS, *INTEGERS, *narrow)
    has_bool = truth == "bool" or (pred == "bool" and not scores)
    return Case(
        task=task,
        classes=2 if task == BINARY else classes,
        models=one_of(1, 2, 3),
        samples=samples,
        scores=scores,
        pred=pred,
        truth=truth,
        weight=one_of(None, None, one_of(*FLOATS), one_of(*INTEGERS, "bool")),
        own_truth=draw(st.booleans()),
        ignore=one_of(None, None, 0, 1, 125, -100),
        named=not has_bool and one_of(False, False, True),
        probabilities=scores and draw(st.booleans()),
        ties=draw(st.booleans()),
        positives=one_of(0.4, 0.03, 0.0, 1.0, 0.4),
        faults=one_of(1, 5, 60) if faults else 0,
        layout=one_of(*LAYOUTS),
        host=one_of(False, False, False, True),
        seed=draw(st.integers(0, 1 << 20)),
        slices=one_of(3, 1, 2, 11, 70) if sliced else 0,
        by=one_of("sample", "sample", "place", "case") if sliced else "sample",
    )


@st.composite
def options(draw, case):
    """Arguments for `Case.wanted`."""
    if not case.scores:
        return {"matrix": draw(st.booleans())}
    grid = draw(st.sampled_from([None, None, 2, 11, 200, -1, -7, -150]))
    decisions = grid is None or draw(st.booleans())
    top_k = ()
    if decisions and case.task == MULTICLASS:
        top_k = draw(st.sampled_from([(), (), (1,), (2, 3, 50)]))
    return {"grid": grid, "decisions": decisions, "top_k": top_k, "matrix": draw(st.booleans())}

"""A problem's metrics, from one count and one ranking."""

from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.protocol import Backend
from gpueval.flow.counting import count, naming_of
from gpueval.flow.faults import refuse_chunks
from gpueval.flow.ranking import StackRanker, check_ranked_size, ranked_stacks
from gpueval.flow.scoring import Scoring
from gpueval.flow.sizes import sized, with_sizes
from gpueval.formulas.names import ONE_VS_ONE
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY
from gpueval.numerics.counts import Counts
from gpueval.results.confusion import Confusion
from gpueval.results.naming import Naming
from gpueval.results.sweep_sources import Areas, GridSource


class Measured(NamedTuple):
    values: dict[str, Any]  # with any slices, and not yet summarised
    naming: Naming
    problem: Problem  # with its classes settled and all its values checked
    counts: Counts | None
    confusion: Confusion | None  # of `counts`
    areas: Areas | None


def measure(problem: Problem, scoring: Scoring, backend: Backend) -> Measured:
    counting, counts = scoring.counting, None
    scoring.check_slices(problem.slices is not None)
    areas: Areas | None = None
    if scoring.exact:
        in_place = ", with roc_auc_macro in place of roc_auc_ovo" * (ONE_VS_ONE in scoring.averages)
        refuse_chunks(problem, "An exact area", f"Pass thresholds=1000 for a grid{in_place}")
        check_ranked_size(problem.stacks[0], pooled="micro" in scoring.averages)
        areas = StackRanker(ranked_stacks(problem), backend, scoring.kinds, problem)
    if counting.has_statistics:
        counts, problem = count(problem, counting, backend)
        if counting.grid is not None:
            areas = GridSource(counts, counting.grid)
    naming = naming_of(problem, backend)
    confusion = None if counts is None else Confusion(counts, naming)
    values = scoring.values(counts, areas, naming, confusion=confusion)
    if naming.slices is not None:
        weighted = problem.stacks[0].weight is not None
        if counts is None and areas is not None and scoring.task == BINARY and not weighted:
            sums = areas.sums(False)
            sizes = np.stack([sums.positives + sums.negatives, sums.positives], axis=-1)
            naming = with_sizes(naming, sizes.astype(np.int64))
        else:
            naming = sized(naming, problem, backend, counts)
    return Measured(values, naming, problem, counts, confusion, areas)

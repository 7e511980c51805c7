"""The parts of `bootstrap` and `compare` that differ where the rows lie in chunks."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from gpueval.backends.folding import Chunks
from gpueval.flow.scoring import Scoring
from gpueval.formulas.evidence import Totals
from gpueval.resampling.chunkwise.strata import Strata, StrataBy
from gpueval.resampling.chunkwise.tables import resampled_counts
from gpueval.results.sweep_sources import GridSource
from gpueval.verbs.estimating import Estimates
from gpueval.verbs.progress import Progress
from gpueval.verbs.resampled_metrics import ResampledMetrics, Samples, joined

_SMALL_MATRIX = 3  # up to this many classes, the matrix has no more cells than its margins


def check_options(groups: Any, resamples: Any, method: str) -> None:
    """Refuses what would take every row's place among all the rows."""
    refused = {
        "groups": (groups is not None, "Give each group a place along the first axis"),
        "resamples": (resamples is not None, "Leave it out, and pass a seed"),
        "method='bca'": (method == "bca", "Leave method out"),
    }
    for name, (given, way_out) in refused.items():
        if given:
            raise ValueError(
                f"{name} cannot be honoured on Dask chunks, which are resampled apart. {way_out}; "
                "or compute() the arrays first."
            )


class ResampledChunks:
    """Rows or images that are drawn within their chunks, under the strata named by `by`."""

    def __init__(
        self, measured: Estimates, scoring: Scoring, totals: Totals, chunks: Chunks, by: StrataBy
    ) -> None:
        problem, naming, counting = measured.problem, measured.naming, scoring.counting
        matrix = naming.classes.size <= _SMALL_MATRIX or counting.matrix
        self._jobs, self._grid = replace(counting, matrix=matrix).jobs(problem), counting.grid
        self._chunks, self._strata = chunks, Strata.find(problem, chunks, by)
        self._metrics = ResampledMetrics(scoring, naming, totals)

    def values(self, seed: int, total: int, show_progress: bool | None) -> dict[str, Samples]:
        """Each metric in every resample."""
        batches = resampled_counts(self._chunks, self._jobs, self._strata, seed, total)
        samples = []
        with closing(Progress(total, show_progress)) as progress:
            for first, count, counts in batches:
                areas = None if self._grid is None else GridSource(counts, self._grid)
                samples.append(self._metrics.of_batch(first, count, counts, areas))
                progress.advance(count)
        return joined(samples)

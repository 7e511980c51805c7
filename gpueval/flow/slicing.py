"""Reading `by`, which needs a backend if the ids lie on a GPU."""

from typing import Any

from gpueval.backends.choice import choose_backend
from gpueval.inputs.problem import Problem


def sliced(problem: Problem, by: Any, backend: str | None) -> Problem:
    """The rows alone choose the backend, so ids elsewhere come to them through the host."""
    return problem if by is None else problem.sliced(by, choose_backend(backend, problem.arrays))

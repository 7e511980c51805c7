"""Errors that the calls share: a backend's "there is a bad value" turned into which and where."""

from collections.abc import Callable
from typing import TypeVar

from gpueval.backends.protocol import Backend
from gpueval.inputs.messages import fault_error
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import Stack
from gpueval.inputs.values import BadValues, Fault, find_fault

Result = TypeVar("Result")


def explained(
    problem: Problem,
    number: int,
    stack: Stack,
    fault: Fault | None = None,
    passed: frozenset[str] = frozenset(),
) -> Exception:
    """The error for the bad value in `stack`, which is the problem's stack `number`.

    `passed` names what the caller gave besides the problem's options, so that it is not advised.
    """
    fault = fault or find_fault(stack)
    if fault is None:
        return RuntimeError("An input changed while it was being read. Pass a copy of it.")
    passed |= problem.options.passed
    return fault_error(fault, stack, problem.origins[number], problem.classes, passed)


def first_explained(
    problem: Problem, stacks: list[Stack], passed: frozenset[str] = frozenset()
) -> Exception:
    for number, stack in enumerate(stacks[:-1]):
        if fault := find_fault(stack):
            return explained(problem, number, stack, fault, passed)
    return explained(problem, len(stacks) - 1, stacks[-1], None, passed)


def on_each(
    problem: Problem | None, stacks: list[Stack], work: Callable[[Stack], Result], backend: Backend
) -> list[Result]:
    """`problem` names bad values; without it, the stacks must have been checked."""
    try:
        return backend.each(work, stacks)
    except BadValues:
        assert problem is not None
        raise first_explained(problem, stacks) from None


def refuse_chunks(
    problem: Problem, what: str, way_out: str = "Use confusion or evaluate, which count by chunks"
) -> None:
    if problem.chunked:
        raise ValueError(
            f"{what} needs all rows in one place, and cannot be done on Dask chunks. {way_out}; "
            "or compute() the arrays first."
        )


def refuse_cases_as_models(problem: Problem, what: str) -> None:
    """Images along a batch axis would be added up, or resampled, as if they were the same model."""
    samples = problem.stacks[0].sample_shape
    if problem.options.batch_dims and len(samples) > 1:
        raise ValueError(
            f"batch_dims is {problem.options.batch_dims}, which leaves the sample axes {samples}, "
            f"so {what} would take each image for a model. For a result for each image, pass "
            "by='case' in its place. If those axes are folds, flatten each fold's samples."
        )

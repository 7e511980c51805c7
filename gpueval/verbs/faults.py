"""Errors that the calls share: a backend's "there is a bad value" turned into which and where."""

from collections.abc import Callable
from typing import TypeVar

from gpueval.inputs.messages import fault_error
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import Stack
from gpueval.inputs.values import BadValues, Fault, find_fault

Result = TypeVar("Result")


def explained(problem: Problem, number: int, stack: Stack, fault: Fault | None = None) -> Exception:
    """The error for the bad value in `stack`, which is the problem's stack `number`."""
    fault = fault or find_fault(stack)
    if fault is None:
        return RuntimeError("An input changed while it was being read. Pass a copy of it.")
    return fault_error(fault, stack, problem.origins[number], problem.classes)


def on_each(problem: Problem, stacks: list[Stack], work: Callable[[Stack], Result]) -> list[Result]:
    results = []
    for number, stack in enumerate(stacks):
        try:
            results.append(work(stack))
        except BadValues as bad:
            raise explained(problem, number, stack, bad.fault) from None
    return results


def refuse_chunks(problem: Problem, what: str) -> None:
    if any(array.place == "dask" for array in problem.arrays):
        raise ValueError(
            f"{what} needs all rows in one place, and cannot be done on Dask chunks. Use "
            "confusion, or sweep and evaluate with thresholds=1000; or compute() the arrays first."
        )

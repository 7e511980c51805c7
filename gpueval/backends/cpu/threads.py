"""One pool of threads for the process. NumPy releases the GIL, so chunks run side by side."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 16  # beyond this the GIL and the memory bus, not the cores, set the pace
_inside = threading.local()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="gpueval")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads


def thread_count() -> int:
    if getattr(_inside, "task", False):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cap = os.environ.get("GPUEVAL_THREADS") or str(_MOST_THREADS)
    if not cap.isdecimal() or int(cap) < 1:
        raise ValueError(f"GPUEVAL_THREADS is {cap!r}. Set it to a whole number of 1 or more.")
    return min(cores or 1, int(cap), _MOST_THREADS)


def run_all(
    work: Callable[[Task], Result], tasks: Iterable[Task], most_threads: int = _MOST_THREADS
) -> list[Result]:
    """`work` of each task, in order. Tasks are taken one at a time, so they may be made lazily.

    The caller's thread works too. The first error, Ctrl-C included, stops the others after the
    task that they are on.
    """
    if isinstance(tasks, list | range):
        most_threads = min(most_threads, len(tasks))
    threads = min(most_threads, thread_count()) if most_threads > 1 else 1
    if threads == 1:
        return [work(task) for task in tasks]
    queue, lock, stop = enumerate(tasks), threading.Lock(), threading.Event()
    results: dict[int, Result] = {}

    def drain() -> None:
        _inside.task = True
        try:
            while not stop.is_set():
                with lock:
                    item = next(queue, None)
                if item is None:
                    return
                results[item[0]] = work(item[1])
        finally:
            _inside.task = False
            stop.set()

    helpers = [_pool().submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in errors:
        if error is not None:
            raise error
    return [results[index] for index in range(len(results))]

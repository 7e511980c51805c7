"""One pool of threads for the process. NumPy releases the GIL, so chunks run side by side.

Ctrl-C can land between any two lines of the calling thread, and `concurrent.futures` is then left
with a lock held. So calls share nothing here but a queue that is written in C, and each call's
locks are its own.
"""

import _thread
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from queue import SimpleQueue
from threading import RLock
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16  # beyond this the GIL and the memory bus, not the cores, set the pace
_ALONE = nullcontext()
_turn: ContextVar[AbstractContextManager] = ContextVar("gpueval_turn", default=_ALONE)


class _Pool:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._threads = 0

    def start(self, jobs: list[Callable[[], None]]) -> None:
        while self._threads < len(jobs):
            _thread.start_new_thread(self._serve, ())  # `Thread.start` takes locks in Python
            self._threads += 1
        for job in jobs:
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get()()


_pool = cache(_Pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads


def thread_count() -> int:
    if side_by_side():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cap = os.environ.get("GPUEVAL_THREADS") or str(_MOST_THREADS)
    if not cap.isdecimal() or int(cap) < 1:
        raise ValueError(f"GPUEVAL_THREADS is {cap!r}. Set it to a whole number of 1 or more.")
    return min(cores or 1, int(cap), _MOST_THREADS)


def side_by_side() -> bool:
    """Whether this is one of several threads of a `run_all`."""
    return _turn.get() is not _ALONE


def one_at_a_time() -> AbstractContextManager:
    """The lock for whatever the tasks of the running `run_all` share."""
    return _turn.get()


class _Run(Generic[Item, Result]):
    """The tasks of one call, and what has become of them."""

    def __init__(self, work: Callable[[Item], Result], tasks: Iterable[Item], helpers: int) -> None:
        self._work: Any = work
        self._tasks: Any = enumerate(tasks)
        self._turn, self._stopped = RLock(), False
        self.seats = [RLock() for _ in range(helpers)]  # a helper holds its seat while it works
        self.results: dict[int, Result] = {}
        self.errors: list[BaseException] = []

    def drain(self) -> None:
        _turn.set(self._turn)
        while not self._stopped:
            with self._turn:
                item = next(self._tasks, None)
            if item is None:
                return
            self.results[item[0]] = self._work(item[1])

    def help(self, seat: Any) -> None:
        if seat.acquire(blocking=False):  # or else the call ended before this helper came
            try:
                self.drain()
            except BaseException as error:
                self._stopped = True
                self.errors.append(error)
            finally:
                seat.release()

    def stop(self) -> None:
        """Waits for the tasks that are running. The caller may call this again if interrupted."""
        self._stopped = True
        with suppress(RuntimeError):  # it is still held only if the caller was interrupted
            self._turn.release()
        for seat in self.seats:
            seat.acquire()
        self._work = self._tasks = None  # a helper that is yet to come must not keep inputs alive


def run_all(
    work: Callable[[Item], Result], tasks: Iterable[Item], most_threads: int = _MOST_THREADS
) -> list[Result]:
    """`work` of each task, in order. Tasks are taken one at a time, so they may be made lazily.

    The caller's thread works too, and the others see its context variables. The first error,
    Ctrl-C included, stops the others after the task that they are on.
    """
    if isinstance(tasks, list | range):
        most_threads = min(most_threads, len(tasks))
    threads = min(most_threads, thread_count()) if most_threads > 1 else 1
    if threads == 1:
        return [work(task) for task in tasks]
    run = _Run(work, tasks, threads - 1)
    try:
        _pool().start([partial(copy_context().run, run.help, seat) for seat in run.seats])
        copy_context().run(run.drain)
        run.stop()
    except BaseException:
        run.stop()
        raise
    if run.errors:
        raise run.errors.pop(0)
    return [run.results.pop(index) for index in range(len(run.results))]

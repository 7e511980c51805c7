"""Which work is pending, and when it runs.

Work on a stream runs as late as CUDA allows: when the host, or work that must run, waits for it.
So code that forgets a wait reads the old values. The default stream is the exception, because
scripts set up their data there. It runs its work at once, unless the machine is `busy`.
"""

import itertools
import threading
from collections import deque
from collections.abc import Callable
from functools import partial

from ..machine import ledger, machine

DEFAULT_HANDLES = (0, 1)  # The second is cudaStreamLegacy.
PATIENCE = 1000  # So many polls in a row let the work finish, or a polling loop would never end.

handles = itertools.count(0x1000, 0x10)
_lock = threading.RLock()


class _Thread(threading.local):
    device = 0
    context = 0  # As in CUDA, a thread has none until it uses a device.
    just_waited_for = None  # The stream, if the last call was a copy that made the host wait.


thread = _Thread()


class Stream:
    def __init__(self, handle: int, device: int, blocking: bool = False):
        self.handle, self.device = handle, device
        self.blocking = blocking  # Whether it takes turns with the default stream.
        self.queued = 0  # Pieces of work, ever.
        self.captured: list[Callable] = []
        self._pending: deque[Callable] = deque()
        self._polls = 0

    @property
    def finished(self) -> int:
        return self.queued - len(self._pending)

    @property
    def capturing(self) -> bool:
        return self.handle in machine.capturing_streams

    def submit(self, work: Callable, linger: bool = False) -> None:
        """Queue work. With `linger`, it stays pending even on the default stream."""
        thread.just_waited_for = None
        if self.capturing:
            self.captured.append(work)
            return
        with _lock:
            for other in self._implicitly_awaited():
                self._append(partial(other.run, other.queued))
            self._append(work)
            if not (self.handle or linger or machine.busy):
                self.run()

    def _append(self, work):
        self._pending.append(work)
        self.queued += 1
        _unfinished.add(self)

    def _implicitly_awaited(self):
        return [
            other
            for other in _unfinished
            if other.device == self.device
            and ((other.blocking and not self.handle) or (self.blocking and not other.handle))
        ]

    def run(self, until: int | None = None) -> None:
        """Run the work that is queued, or as much as had been when `queued` was `until`."""
        with _lock:
            if until is None:
                for other in self._implicitly_awaited() if not self.handle else ():
                    other.run(other.queued)
                until = self.queued
            while self.finished < until:
                work = self._pending.popleft()
                if not self._pending:
                    _unfinished.discard(self)
                work()

    def poll(self, until: int) -> bool:
        """Whether that much of the work is done."""
        if self.finished < until and not machine.busy:
            self._polls += 1
            if not self.handle or self._polls >= PATIENCE:
                self._polls = 0
                self.run(until)
        return self.finished >= until

    def discard(self) -> None:
        self._pending.clear()
        _unfinished.discard(self)


class Event:
    def __init__(self):
        self.device = thread.device
        self.stream: Stream | None = None
        self.position = 0

    def record(self, stream: Stream) -> None:
        if not stream.capturing:
            stream.submit(lambda: None)  # It too takes turns with the default stream.
        self.stream, self.position = stream, stream.queued

    def delay(self, stream: Stream) -> None:
        """Make a stream wait for the work that came before this event's last record."""
        if self.stream is not None:
            ledger.waits.append((stream.handle, self.stream.handle))
            stream.submit(partial(self.stream.run, self.position))


_streams: dict[int | tuple[int, int], Stream] = {}
_unfinished: set[Stream] = set()


def create(blocking: bool) -> int:
    handle = next(handles)
    _streams[handle] = Stream(handle, thread.device, blocking)
    return handle


def find(handle: int) -> Stream:
    """A handle that we never made is another library's stream on this device, and non-blocking."""
    stream = _streams.get(handle)
    if stream is None:
        key = (0 if handle in DEFAULT_HANDLES else handle, thread.device)
        stream = _streams.get(key) or _streams.setdefault(key, Stream(*key))
    return stream


def idle() -> bool:
    return not _unfinished


def run_all(device: int | None = None) -> None:
    with _lock:
        for stream in sorted(_unfinished, key=lambda stream: stream.handle):
            if device in (None, stream.device):
                stream.run()


def discard_all() -> None:
    with _lock:
        for stream in list(_unfinished):
            stream.discard()

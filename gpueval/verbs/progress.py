"""A progress bar that costs nothing until the work has taken a second."""

import sys
import threading
import time
from typing import Any

_DELAY_SECONDS = 1.0


class Progress:
    """`show`: True at once, False never, None after a second and only on a terminal."""

    def __init__(self, total: int, show: bool | None) -> None:
        self._total, self._done, self._lock = total, 0, threading.Lock()
        self._bar: Any = None
        self._from = 0.0 if show else time.monotonic() + _DELAY_SECONDS
        self._show = sys.stderr is not None and sys.stderr.isatty() if show is None else show

    def advance(self, count: int) -> None:
        if not self._show:
            return
        with self._lock:
            self._done += count
            if self._bar is not None:
                self._bar.update(count)
            elif time.monotonic() >= self._from:
                from tqdm import tqdm

                self._bar = tqdm(
                    total=self._total, initial=self._done, unit=" resamples", leave=False
                )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

"""Raises an error at each line of the package in turn, as Ctrl-C or a full memory might."""

import itertools
import sys
from pathlib import Path

import gpueval

PACKAGE = str(Path(gpueval.__file__).parent)


def interrupted(call, line, error=KeyboardInterrupt):
    """Whether `call` was stopped, at the `line`th line of the package that this thread ran."""
    lines, raised = itertools.count(), error()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event == "line" and next(lines) == line:
            raise raised
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except error as caught:
        assert raised in (caught, caught.__cause__)
        return True
    finally:
        sys.settrace(earlier)
    return next(lines) > line

"""Run a script on the real CuPy and an emulated H100, and exit as the script does.

Standard error ends with one line of JSON: the kernels launched (ours and CuPy's), the times that
the host waited, and the bytes copied each way.
"""

import argparse
import atexit
import json
import os
import runpy
import sys

from . import install
from .driver import streams
from .machine import H100, ledger


def parse_arguments():
    parser = argparse.ArgumentParser("python -m tests.emulator", description=__doc__)
    parser.add_argument("--nvrtc", action="store_true", help="also compile each kernel with NVRTC")
    parser.add_argument(
        "--stub-launches", action="store_true", help="count the launches, but do not run them"
    )
    parser.add_argument("-m", dest="module", action="store_true", help="SCRIPT names a module")
    parser.add_argument("script", metavar="SCRIPT")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the script")
    return parser.parse_args()


def report():
    # The script may have replaced sys.stderr, or left a line unfinished.
    print(f"\n{json.dumps(ledger.totals())}", file=sys.__stderr__, flush=True)


def report_at_any_exit():
    process, real_exit = os.getpid(), os._exit

    def report_once():
        if os.getpid() == process:  # not in a forked child
            report()

    def exit_at_once(status):
        report_once()
        real_exit(status)

    atexit.register(report_once)  # The first to be registered runs last.
    os._exit = exit_at_once


def main():
    options = parse_arguments()
    if problem := install.problem():
        sys.exit(f"Cannot run {options.script}: {problem}.")
    report_at_any_exit()
    install.switch_on(**H100, nvrtc=options.nvrtc, stub_launches=options.stub_launches)
    sys.argv = [options.script, *options.arguments]
    try:
        if options.module:
            runpy.run_module(options.script, run_name="__main__", alter_sys=True)
        else:
            sys.path.insert(0, os.path.dirname(os.path.abspath(options.script)))
            runpy.run_path(options.script, run_name="__main__")
    finally:
        streams.run_all()  # A fault in work that nothing waited for is still a fault.


if __name__ == "__main__":
    main()

"""The `gpueval` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

import gpueval
from gpueval.cli import check, compare, demo, report
from gpueval.cli.values import with_negatives_attached
from gpueval.results.text import printable

__all__ = ["main"]

_COMMANDS = {"demo": demo, "check": check, "compare": compare, "report": report}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="gpueval", description=gpueval.__doc__)
    parser.add_argument("--version", action="version", version=f"gpueval {gpueval.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        summary = module.__doc__
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    arguments = parser.parse_args(with_negatives_attached(sys.argv[1:] if argv is None else argv))
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of some name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _COMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ImportError, MemoryError, OSError, RuntimeError, TypeError, ValueError) as error:
        print(f"gpueval: {printable(error) or type(error).__name__}", file=sys.stderr)
        return 1
    return status

"""`.ci/gpu` fails where it cannot do its work, and reports every stage."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = Path(__file__).parents[2] / ".ci" / "gpu"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the command is for Linux")


def run(folder, *arguments, **environment):
    """The exit status and the report."""
    done = subprocess.run(
        [COMMAND, *arguments], cwd=folder, env=os.environ | environment, capture_output=True
    )
    return done.returncode, (folder / "gpu-report.txt").read_text()


def test_it_fails_without_cuda(tmp_path):
    status, report = run(tmp_path, PYTHON=sys.executable, CUDA_VISIBLE_DEVICES="")
    assert status == 1
    assert re.search("FAILED, no stage can run: (CUDA|CuPy)", report)


def test_it_names_what_is_missing_and_goes_on_after_a_failure(tmp_path):
    python = tmp_path / "python"
    python.write_text(
        '#!/bin/sh\ncase "$*" in *polars*) exit 1;; "-m pytest"*) echo "$*"; exit 1;; esac\n'
    )
    python.chmod(0o755)
    status, report = run(tmp_path, "--rehearse", PYTHON=str(python))
    assert status == 1
    assert re.findall(r"MISSING (\w+)", report) == ["polars"]
    assert "--ignore=tests/inputs/test_containers.py" in report
    assert re.findall(r"^(\w+) +\d+ s  (\w+)$", report, re.MULTILINE) == [
        ("check", "ok"),
        ("tests", "FAILED"),
        ("memcheck", "ok"),
        ("racecheck", "ok"),
        ("benchmarks", "ok"),
    ]

"""How any command ends when its user has seen enough."""

import os
import subprocess
import sys

from gpueval.cli import check


def test_ctrl_c_ends_it_with_no_traceback(command, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(check, "run", interrupted)
    assert command("check") == (130, "", "")


def test_a_closed_pipe_ends_it_with_no_traceback(pytestconfig):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as output:
        done = subprocess.run(
            [sys.executable, "-m", "gpueval", "check"],
            cwd=pytestconfig.rootpath,
            stdout=output,
            stderr=subprocess.PIPE,
        )
    assert (done.returncode, done.stderr) == (1, b"")

"""The programs in docs/examples run. Each checks its own result against one `evaluate`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[1] / "docs" / "examples"
AGREES = "The meter equals one evaluate."


def output_of(folder, *arguments):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_plain_pytorch_loop(tmp_path):
    pytest.importorskip("torch")
    assert AGREES in output_of(tmp_path, EXAMPLES / "pytorch_loop.py")


def test_a_lightning_run_resumed_from_a_checkpoint(tmp_path):
    pytest.importorskip("lightning")
    assert AGREES in output_of(tmp_path, EXAMPLES / "lightning_resume.py")
    assert not list(tmp_path.iterdir())


def test_two_processes_cancel_the_samplers_padding(tmp_path):
    pytest.importorskip("torch")
    output = output_of(
        tmp_path,
        *("-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"),
        *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"),
        EXAMPLES / "torchrun_job.py",
    )
    assert "2 ranks saw 1002 rows, and counted 1001." in output
    assert AGREES in output

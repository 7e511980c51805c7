"""The programs in docs/examples run. Each checks its own result against one `evaluate`."""

import pytest

from tests.training.launching import ROOT, output_of

EXAMPLES = ROOT / "docs" / "examples"
AGREES = "The meter equals one evaluate."
# Importing the frameworks takes most of the time, so their examples share a launch.
IN_TURN = "import runpy, sys\nfor path in sys.argv[1:]: runpy.run_path(path, run_name='__main__')"
FRAMEWORKS = {
    "lightning_metrics.py": "What Lightning logged equals one evaluate.",
    "lightning_resume.py": AGREES,
    "huggingface_trainer.py": "What the Trainer logged equals one evaluate.",
}


def test_a_plain_pytorch_loop(tmp_path):
    pytest.importorskip("torch")
    assert AGREES in output_of(tmp_path, EXAMPLES / "pytorch_loop.py")


@pytest.mark.parametrize("ranks", [1, 2])
def test_lightning_and_the_hugging_face_trainer(ranks, tmp_path):
    for module in ("lightning", "tensorboard", "transformers", "accelerate"):
        pytest.importorskip(module)
    program = tmp_path / "in_turn.py"
    program.write_text(IN_TURN)
    output = output_of(tmp_path, program, *(EXAMPLES / name for name in FRAMEWORKS), ranks=ranks)
    assert [line for line in FRAMEWORKS.values() if line not in output] == []
    assert list(tmp_path.iterdir()) == [program]


def test_two_processes_cancel_the_samplers_padding(tmp_path):
    pytest.importorskip("torch")
    output = output_of(tmp_path, EXAMPLES / "torchrun_job.py", ranks=2)
    assert "2 ranks saw 1002 rows, and counted 1001." in output
    assert AGREES in output

"""`Metrics` in real loops and in Lightning, on one process and on two."""

import pickle

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("lightning")
events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")

from tests.training import runs  # noqa: E402
from tests.training.launching import output_of  # noqa: E402
from tests.training.runs import CUT, ROWS, expected  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def epochs(count):
    return expected(torch.arange(ROWS).repeat(count))


def check_fit(found, count):
    logged = found["logged"]
    assert {key: logged[key] for key in expected(prefix="val/")} == expected(prefix="val/")
    assert {key: logged[f"train/{key}_epoch"] for key in expected()} == expected()
    assert found["best"] == expected()["auroc_macro"]
    assert found["whole run"] == epochs(count)


def test_lightning_logs_steps_and_epochs_to_tensorboard(tmp_path):
    check_fit(runs.fit(tmp_path, ranks=1, epochs=2), 2)
    written = events.EventAccumulator(str(tmp_path / "events")).Reload()
    for key, value in expected(prefix="val/").items():
        assert [event.value for event in written.Scalars(key)] == [np.float32(value)] * 2
    assert [event.value for event in written.Scalars("train/rows_step")] == [8, 8, 8, 8, 8, 1] * 2


def test_a_checkpoint_at_an_epochs_last_step_adds_nothing_to_the_next(tmp_path):
    runs.fit(tmp_path / "first", ranks=1, epochs=1)
    check_fit(runs.fit(tmp_path / "second", 1, 2, tmp_path / "first" / "step.ckpt"), 2)


def test_two_ranks_count_each_row_once(tmp_path):
    """One test, so that there is one launch however the tests are shared among workers."""
    torch.save(runs.fed(runs.new_metrics(), slice(CUT)).state_dict(), tmp_path / "one.pt")
    runs.fit(tmp_path / "one", ranks=1, epochs=1)
    output_of(tmp_path, "-m", "tests.training.runs", ranks=2)
    for rank in range(2):
        found = pickle.loads((tmp_path / f"{rank}.pickle").read_bytes())
        assert found["padding"] == [expected()] * 2
        assert found["two epochs"] == epochs(2)
        np.testing.assert_equal(found["only a repeat"], expected(slice(1)))
        assert found["a clone in a group"] == expected()
        assert found["no sync"] == expected(slice(rank, None, 2))
        assert found["empty rank"] == [expected(slice(CUT)), expected()]
        assert found["rank 0 saves alone"] == {}
        assert found["resumed"] == [expected()] * 2
        assert runs.resumed(found["state"]) == expected()
        check_fit(found["fit"], 1)
        check_fit(found["fit after two"], 2)
        check_fit(found["fit after one"], 2)
    check_fit(runs.fit(tmp_path / "two-one", 1, 2, tmp_path / "two" / "best.ckpt"), 2)

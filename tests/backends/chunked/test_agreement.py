"""What McNemar's test hands from one Dask task to the next."""

import numpy as np
import pytest

import gpueval as ge
from gpueval.backends.chunked import graph

da = pytest.importorskip("dask.array")


@pytest.mark.parametrize("together", [True, False])
def test_tasks_hand_on_tables_or_else_a_bit_for_each_row(together, monkeypatch):
    from dask.callbacks import Callback

    def handed_on(rows):
        random, sizes = np.random.default_rng(0), []
        truth, labels = random.integers(3, size=rows), random.integers(3, size=(2, rows))

        def record(key, result, *_):
            parts = result if isinstance(result, tuple) else [result]
            if str(key).startswith("run"):
                sizes.extend(part.nbytes for part in parts if isinstance(part, np.ndarray))

        options = {"task": "multiclass", "num_classes": 3, "metric": "accuracy", "test": "mcnemar"}
        with Callback(posttask=record):
            found = ge.compare(truth, da.from_array(labels, (1, rows // 2)), **options)
        assert found.p_value.tolist() == ge.compare(truth, labels, **options).p_value.tolist()
        return sum(sizes)

    if not together:
        monkeypatch.setattr(graph, "_TOGETHER_VALUES", 0)
    assert 0 < handed_on(3200) == handed_on(800) + (0 if together else 2 * 2400 // 8)

"""`gpueval report` on a file, against the script that it replaces."""

import atexit
import contextlib
import io
import json
import tempfile
from pathlib import Path

import pandas as pd
import sklearn.metrics as sk

from benchmarks.contest import Contest, Peer
from gpueval.cli import main

_AREAS = [sk.roc_auc_score, sk.average_precision_score]
_OF_COUNTS = [
    sk.accuracy_score,
    sk.precision_score,
    sk.recall_score,
    sk.f1_score,
    sk.matthews_corrcoef,
]


def csv(bench, rows, models):
    """The default metrics with intervals. Only we also compare the models."""
    y = bench.binary_truth(bench.rows(rows, least=200), 0.3)
    names, resamples = [f"model{number}" for number in range(models)], 1000
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    path = Path(folder.name, "predictions.csv")
    scores = dict(zip(names, bench.probabilities(y, models), strict=True))
    pd.DataFrame({"truth": y, **scores}).to_csv(path)

    def ours():
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main(
                [
                    "report",
                    str(path),
                    "--truth=truth",
                    "--task=binary",
                    "--json",
                    "--models",
                    *names,
                ]
            )
        return [row["estimate"] for row in json.loads(printed.getvalue())["rows"]]

    frame = pd.read_csv(path)

    def one_pass():
        values = [area(frame.truth, frame[name]) for area in _AREAS for name in names]
        return values + [f(frame.truth, frame[name] > 0.5) for f in _OF_COUNTS for name in names]

    # The loop makes that pass once for each resample. Its reading and drawing are not counted.
    peer = Peer(one_pass, checks_input=True, scale=resamples + 1)
    size = f"{len(y):,} rows x {models} models x {resamples:,} resamples"
    return Contest(size, ours, {"scikit-learn": peer})

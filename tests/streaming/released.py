"""Meters of each kind, whose states are kept in fixtures/ for every released format.

`python -m tests.streaming.released` writes the current format's. Older ones are never rewritten.
"""

import json
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np

import gpueval as ge
from gpueval.streaming.state import FORMAT

FIXTURES = Path(__file__).with_name("fixtures")
ROWS, SAVED_ROWS = 40, 30


def spread(*shape, salt=0):
    """Numbers in [0, 1) from arithmetic alone, so that no generator's change can move them."""
    index = np.arange(np.prod(shape)).reshape(shape) + salt
    return (index * index * 37 + index * 11) % 101 / 101


def classes(count, *shape, salt=0):
    return (spread(*shape, salt=salt) * count).astype(np.int64)


BINARY, FOUR, TAGS = classes(2, ROWS), classes(4, ROWS), classes(2, ROWS, 3)
SCORES, COLUMNS = spread(ROWS, salt=7), spread(ROWS, 4, salt=3).astype(np.float32)
NAMES = np.array(["cat", "dog", "eel", "fox"])

# Each kind's options, and its truth, predictions, weights and any ids, with the rows first.
KINDS = {
    "binary-counts": ({"task": "binary", "metrics": ["f1", "mcc"]}, BINARY, SCORES, None),
    "binary-exact-named-models": (
        {"task": "binary", "metrics": ["roc_auc", "recall"], "threshold": 0.4, "pos_label": "dog"},
        NAMES[BINARY],
        {"half": SCORES.astype(np.float16), "brain": (1 - SCORES).astype(ml_dtypes.bfloat16)},
        None,
    ),
    "multiclass-top-k-integer-weights": (
        {"task": "multiclass", "metrics": ["top2_accuracy", "kappa_linear"], "labels": list(NAMES)},
        NAMES[FOUR],
        COLUMNS,
        classes(9, ROWS, salt=5) << 22,
    ),
    "multiclass-no-matrix": (
        {"task": "multiclass", "metrics": ["f1_macro"], "num_classes": 5000, "ignore_index": 0},
        FOUR * 1000,
        classes(4, ROWS, salt=1) * 1000,
        None,
    ),
    "multiclass-exact-float-weights": (
        {"task": "multiclass", "metrics": ["roc_auc_macro", "accuracy"]},
        FOUR,
        COLUMNS,
        spread(ROWS, salt=9),
    ),
    "multilabel-grid": (
        {"task": "multilabel", "metrics": ["average_precision", "accuracy"], "thresholds": 11},
        TAGS,
        COLUMNS[:, :3],
        None,
    ),
}
KINDS_OF_FORMAT = {1: list(KINDS)}
KINDS |= {
    "sliced-exact": (
        {"task": "binary", "metrics": ["roc_auc", "f1"], "zero_division": 1},
        BINARY,
        SCORES,
        spread(ROWS, salt=9),
        {
            "pet": NAMES[np.arange(ROWS) % 2],
            "day": np.datetime64("2026-01-01") + np.arange(ROWS) // 20,
        },
    ),
    "cases": (
        {"task": "multiclass", "metrics": ["dice_macro"], "by": "case", "summary": "mean"}
        | {"class_names": list(NAMES), "exclude_classes": [0]},
        classes(4, ROWS, 2, 3),
        classes(4, ROWS, 2, 3, salt=1),
        None,
    ),
    "losses": (
        {"task": "multiclass", "metrics": ["log_loss", "brier", "ece"]},
        FOUR,
        COLUMNS,
        spread(ROWS, salt=9),
    ),
}
KINDS_OF_FORMAT[2] = list(KINDS)


def batch(kind, rows):
    return [
        {name: column[rows] for name, column in given.items()}
        if isinstance(given, dict)
        else (None if given is None else given[rows])
        for given in KINDS[kind][1:]
    ]


def read(path):
    def revived(entry):
        return entry | {"zlib": bytes.fromhex(entry["zlib"])} if "zlib" in entry else entry

    return json.loads(path.read_text(), object_hook=revived)


if __name__ == "__main__":
    folder = FIXTURES / f"format{FORMAT}"
    folder.mkdir(parents=True)
    for kind, (options, *_) in KINDS.items():
        meter = ge.Meter(**options)
        meter.update(*batch(kind, slice(SAVED_ROWS)))
        text = json.dumps(meter.state_dict(), default=bytes.hex)
        (folder / f"{kind}.json").write_text(text + "\n")
        (folder / f"{kind}.pickle").write_bytes(pickle.dumps(meter))

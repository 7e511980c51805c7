import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import gpueval as ge
from gpueval.cli.files import model_names, open_array

random = np.random.default_rng(0)
TRUTH = random.integers(2, size=300)
MODELS = {
    "old": 0.2 * TRUTH + 0.8 * random.random(300),
    "new": 0.4 * TRUTH + 0.6 * random.random(300),
}
GROUPS, WEIGHTS = np.arange(300) // 3, random.random(300)
COMPARE = "compare truth.npy old.npy new.npy --task binary"


@pytest.fixture(autouse=True)
def files(command):
    for name, array in {"truth": TRUTH, "ids": GROUPS, "weights": WEIGHTS, **MODELS}.items():
        np.save(name, array)
    np.save("cuts", [0.4, 0.6])


def strict_json(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("metric", "flags", "options"),
    [
        ("roc_auc", "", {}),
        ("roc_auc", "--test delong --confidence 0.9", {"test": "delong", "confidence": 0.9}),
        ("error", "--test mcnemar --correction none", {"test": "mcnemar", "correction": None}),
        ("roc_auc", "--thresholds 11 --method basic", {"thresholds": 11, "method": "basic"}),
        ("f1", "--threshold 0.3 --seed 7", {"threshold": 0.3, "seed": 7}),
        ("f1", "--threshold -1e-3 --n-resamples 1e2", {"threshold": -1e-3, "n_resamples": 100}),
        ("f1", "--threshold -inf --ignore-index -1.", {"threshold": -np.inf, "ignore_index": -1}),
        ("f1", "--threshold \N{MINUS SIGN}.5", {"threshold": -0.5}),
        ("precision", "--threshold 2 --zero-division 1", {"threshold": 2, "zero_division": 1}),
        ("f1", "--reference old", {"reference": "old"}),
        ("f1", "--reference ./old.npy", {"reference": "old"}),
        ("f1", "--threshold cuts.npy", {"threshold": [0.4, 0.6]}),
        ("f1", "--groups ids.npy --n-resamples 50", {"groups": GROUPS, "n_resamples": 50}),
        ("f1", "--by ids.npy --summary mean", {"by": GROUPS, "summary": "mean"}),
        ("accuracy", "--by case --summary mean", {"by": "case", "summary": "mean"}),
        ("f1_macro", "--exclude-classes 0", {"exclude_classes": [0]}),
        ("f1", "--sample-weight weights.npy", {"sample_weight": WEIGHTS}),
        ("f1", "--pos-label 0 --stratify", {"pos_label": 0, "stratify": True}),
    ],
)
def test_it_prints_what_the_library_gives(command, metric, flags, options):
    expected = ge.compare(TRUTH, MODELS, task="binary", metric=metric, **options)
    assert command(f"{COMPARE} --metric {metric} {flags}") == (0, f"{expected}\n", "")


@pytest.mark.parametrize(
    ("text", "advice"), [("0,5", "comma"), ("-0,5", "comma"), ("50%", "share")]
)
def test_a_threshold_that_is_nearly_a_number_is_not_taken_for_a_file(command, text, advice):
    refusal = command(f"{COMPARE} --metric f1 --threshold {text}").refusal
    assert f"--threshold '{text}' is not a number" in refusal and advice in refusal


@pytest.mark.parametrize(
    ("flags", "advice"),
    [("--confidence 0,9", "comma"), ("--confidence 95%", "0.95"), ("--n-resamples 1.000", "1000")],
)
def test_other_numbers_say_how_to_write_them(command, flags, advice, capsys):
    with pytest.raises(SystemExit, match="2"):
        command(f"{COMPARE} --metric f1 {flags}")
    assert advice in capsys.readouterr().err.splitlines()[-1]


def test_labels_may_start_with_a_negative_one(command):
    np.save("signs", 2 * TRUTH - 1)
    line = "compare signs.npy old.npy new.npy --task binary --metric f1 --labels -1,1 --pos-label 1"
    assert command(line) == command(f"{COMPARE} --metric f1")


def test_files_of_runs(command):
    runs = {name: np.array([scores, scores**2]) for name, scores in MODELS.items()}
    for name, array in runs.items():
        np.save(name, array)
    expected = ge.compare(TRUTH, runs, task="binary", metric="f1", runs=True)
    assert command(f"{COMPARE} --metric f1 --runs").out == f"{expected}\n"
    document = strict_json(command(f"{COMPARE} --metric f1 --runs --json"))
    assert [model["verdict"] for model in document["models"]] == expected.verdicts[::-1]
    assert document["best_lower_bound"] == expected.best_lower_bound


def test_json_is_ranked_and_keeps_every_bit(command):
    expected = ge.compare(TRUTH, MODELS, task="binary", metric="roc_auc")
    document = strict_json(command(f"{COMPARE} --metric roc_auc --json --plot ranking.svg"))
    (best, other), (pair,) = document["models"], document["pairs"]
    assert (best["name"], best["file"], other["tied_with_best"]) == ("new", "new.npy", False)
    assert (best["estimate"], best["low"]) == (
        expected.interval.estimate[1],
        expected.interval.low[1],
    )
    assert (pair["first"], pair["second"]) == ("new", "old")
    assert (pair["low"], pair["p_adjusted"]) == (expected.low[1, 0], expected.p_adjusted[1, 0])
    assert "<svg" in Path("ranking.svg").read_text()


def test_json_has_null_for_an_undefined_value(command):
    np.save("truth", np.zeros(300, int))
    document = strict_json(command(f"{COMPARE} --metric roc_auc --json"))
    assert document["models"][0]["estimate"] is None and document["pairs"][0]["p_value"] is None


@pytest.mark.parametrize(
    ("pair", "flags"),
    [
        (["no", "yes"], "--pos-label yes"),
        (["1", "2"], "--pos-label 2"),
        ([-1, 1], "--pos-label 1"),
        ([1.0, -1.0], "--pos-label -1.0"),
        ([False, True], "--pos-label True"),
        (["b", "a"], "--labels b,a --pos-label a"),
    ],
)
def test_a_label_is_read_in_the_type_of_the_truth(command, pair, flags):
    expected = command(f"{COMPARE} --metric roc_auc")
    np.save("truth", np.array(pair)[TRUTH])
    assert command(f"{COMPARE} --metric roc_auc {flags}") == expected


def test_multiclass_scores_in_any_layout(command):
    truth, scores = random.integers(3, size=50), random.random((2, 50, 3), np.float32)
    np.save("truth", truth)
    np.save("old", np.asfortranarray(scores[0]))
    np.save("new", scores[1].astype(">f4"))
    models = dict(zip(MODELS, scores, strict=True))
    expected = ge.compare(truth, models, task="multiclass", metric="f1_macro")
    line = "compare truth.npy old.npy new.npy --task multiclass --metric f1_macro"
    assert command(line).out == f"{expected}\n"


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["runs/a.npy", "b.v2.npy"], ["a", "b.v2"]),
        (["x/a/p.npy", "x/b/p.npy", "x/b/q.npy"], ["a/p", "b/p", "q"]),
        (["x/test/p.npy", "y/test/p.npy"], ["x/test/p", "y/test/p"]),
        (["a.npy", "./a.npy", "a (2).npy"], ["a", "a (2)", "a (2) (2)"]),
    ],
)
def test_files_with_one_stem_stay_distinct(paths, names):
    assert model_names(paths) == names


def test_files_are_mapped_and_read_only():
    array = open_array("old.npy")
    assert isinstance(array, np.memmap) and not array.flags.writeable


class LeavesAMark:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "folder": lambda path: (path.unlink(), path.mkdir()),
    "empty": lambda path: path.write_bytes(b""),
    "text": lambda path: path.write_text("0.1,0.2\n"),
    "cut short": lambda path: rewrite(path, lambda data: data[:-8]),
    "cut header": lambda path: rewrite(path, lambda data: data[:20]),
    "garbled header": lambda path: rewrite(path, lambda data: data.replace(b"}", b"(", 1)),
    "pickle": lambda path: path.write_bytes(pickle.dumps(LeavesAMark())),
    "objects": lambda path: np.save(path, np.array([LeavesAMark()] * 300)),
    "wrong length": lambda path: np.save(path, np.zeros(7)),
    "no rows": lambda path: np.save(path, np.zeros(0)),
    "scalar": lambda path: np.save(path, 1.0),
    "complex": lambda path: np.save(path, np.zeros(300, complex)),
    "records": lambda path: np.save(path, np.zeros(300, "i4,f4")),
    "nan": lambda path: np.save(path, np.full(300, np.nan)),
    "two axes": lambda path: np.save(path, np.zeros((2, 300))),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", ["truth.npy", "new.npy", "weights.npy", "ids.npy"])
def test_a_bad_file_is_one_line_that_names_it(command, file, damage):
    DAMAGE[damage](Path(file))
    line = f"{COMPARE} --metric f1 --sample-weight weights.npy --groups ids.npy"
    assert file in command(line).refusal
    assert not Path("unpickled").exists()


def test_a_message_speaks_of_files_and_flags(command):
    np.save("new", np.where(np.arange(300) == 17, 3.0, 0.5))
    message = command(f"{COMPARE} --metric f1").refusal
    assert "new.npy[17] is 3.0" in message and "--threshold 0" in message
    np.save("truth", 2 * TRUTH - 1)
    assert "--pos-label" in command(f"{COMPARE} --metric roc_auc").refusal


def test_one_model_or_an_unknown_metric_is_refused(command):
    assert "two or more" in command("compare truth.npy old.npy --task binary --metric f1").refusal
    assert "Did you mean 'roc_auc'" in command(f"{COMPARE} --metric rocauc").refusal

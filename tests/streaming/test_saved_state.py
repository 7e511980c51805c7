"""Meters add up, and their state survives being saved."""

import copy
import json
import pickle

import numpy as np
import pytest

import gpueval as ge
from tests.reference import assert_same_bits
from tests.resampling.problems import PROBLEMS, make
from tests.streaming.feeding import assert_matches_evaluate, feed, meter_of


@pytest.mark.parametrize("name", PROBLEMS)
def test_meters_add_up_and_stay_as_they_were(name):
    problem = PROBLEMS[name]
    first, second = meter_of(problem, range(2)), meter_of(problem, range(2, problem.rows))
    before = first.state_dict()
    total = sum([meter_of(problem), first, meter_of(problem, []), second])
    assert_matches_evaluate(total.compute(), problem)
    feed(total, problem, range(2))
    assert first.state_dict() == before


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_loaded_meter_carries_on(name, backend):
    problem = PROBLEMS[name]
    state = pickle.loads(pickle.dumps(meter_of(problem, range(2)).state_dict()))
    meter = meter_of(problem, range(3))  # loading replaces these rows
    meter.load_state_dict(state)
    assert meter.state_dict() == state
    assert_matches_evaluate(feed(meter, problem, range(2, problem.rows)).compute(), problem)


@pytest.mark.parametrize("name", ["multiclass-float-weights", "multilabel-grid"])
@pytest.mark.parametrize(("saving", "loading"), [("cupy", "numpy"), ("numpy", "cupy")])
def test_state_moves_between_backends(name, saving, loading, gpu):
    problem = PROBLEMS[name]
    meter = meter_of(problem, backend=loading)
    meter.load_state_dict(meter_of(problem, range(25), backend=saving).state_dict())
    assert_matches_evaluate(feed(meter, problem, range(25, 40)).compute(), problem)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
@pytest.mark.parametrize("name", ["strings", "thresholds-by-name", "uneven-grid", "binary-grid"])
@pytest.mark.parametrize("rows", [0, 10])
def test_a_copy_is_a_meter_of_its_own(name, duplicate, rows, backend):
    problem = PROBLEMS[name].but(metrics=["f1", "roc_auc", "accuracy"])
    meter = meter_of(problem, *[range(rows)] * bool(rows))
    twin = duplicate(meter)
    twin = pickle.loads(twin) if isinstance(twin, bytes) else twin
    for each in (meter, twin):
        assert_matches_evaluate(feed(each, problem, range(rows, 40)).compute(), problem)


@pytest.mark.parametrize("name", ["strings", "thresholds-by-name", "binary-float-weights"])
def test_state_holds_only_plain_types(name):
    def types(value):
        inner = [*value, *value.values()] if type(value) is dict else value
        return {type(value)}.union(*map(types, inner if type(value) in (dict, list) else ()))

    state = meter_of(PROBLEMS[name], range(40)).state_dict()
    assert types(state) <= {dict, list, str, int, float, bool, bytes, type(None)}
    assert state["format"] == 2
    assert json.dumps(state["settings"])


@pytest.mark.parametrize(("positive", "negative"), [("ill", "well"), (2, 5), (1, -1), (0, 1)])
def test_meters_that_each_saw_one_class_add_up(positive, negative):
    meters = [ge.Meter(task="binary", metrics="roc_auc", pos_label=positive) for _ in range(3)]
    meters[0].update([positive], [0.5])
    meters[1].update([negative, negative], [0.1, 0.9])
    meters[2].load_state_dict((meters[0] + meters[1]).state_dict())
    for total in (meters[0] + meters[1], meters[1] + meters[0], meters[2]):
        assert total.compute()["roc_auc"] == 0.5
    meters[2].load_state_dict(meters[0].state_dict())
    meters[2].update([negative], [0.1])
    assert meters[2].compute()["roc_auc"] == 1


def test_state_of_other_shapes_replaces_what_a_meter_held(backend):
    problem = make("multiclass", models=3, classes=5).but(num_classes=None)
    meter = feed(meter_of(problem), make("multiclass"), range(40))
    meter.load_state_dict(meter_of(problem, range(20)).state_dict())
    assert_matches_evaluate(feed(meter, problem, range(20, 40)).compute(), problem)
    with pytest.raises(ValueError):
        feed(meter, make("multiclass"), range(40))


@pytest.mark.parametrize(
    ("task", "ours", "theirs"),
    [
        ("binary", {"threshold": 0.5}, {"threshold": 0.25}),
        ("binary", {"thresholds": 5}, {"thresholds": 6}),
        ("binary", {"thresholds": [0.1, 0.2]}, {"thresholds": [0.1, 0.3]}),
        ("binary", {"ignore_index": None}, {"ignore_index": -1}),
        ("binary", {"pos_label": 1}, {"pos_label": 0}),
        ("binary", {"metrics": ["f1", "roc_auc"]}, {"metrics": ["f1"]}),
        ("binary", {"metrics": {"main": "roc_auc"}}, {"metrics": {"main": "f1"}}),
        (
            "multiclass",
            {"metrics": {"top": "top1_accuracy"}},
            {"metrics": {"top": "top2_accuracy"}},
        ),
        ("multiclass", {"labels": [0, 1, 2]}, {"labels": [2, 1, 0]}),
    ],
)
def test_other_settings_are_refused_and_change_nothing(task, ours, theirs):
    problem = make(task).but(metrics=["accuracy", "roc_auc"])
    meter, other = meter_of(problem, range(40), **ours), meter_of(problem, range(9), **theirs)
    before, (name,) = meter.state_dict(), ours
    with pytest.raises(ValueError, match=f"settings differ.*{name}"):
        meter.load_state_dict(other.state_dict())
    with pytest.raises(ValueError, match=f"settings differ.*{name}"):
        meter + other
    assert meter.state_dict() == before


def test_meters_of_other_models_or_classes_do_not_add_up():
    problem = make("multiclass").but(num_classes=None)
    for other, message in [({"models": 3}, "models"), ({"classes": 4}, "classes")]:
        with pytest.raises(ValueError, match=message):
            meter_of(problem, range(9)) + feed(meter_of(problem), make("multiclass", **other), [0])


def flip_a_bit(packed):
    packed["zlib"] = packed["zlib"][:-5] + bytes([packed["zlib"][-5] ^ 1]) + packed["zlib"][-4:]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: state.update(format=3), "format 3.*Upgrade"),
        (lambda state: state.clear(), "not a meter's"),
        (lambda state: state.pop("checksum"), "damaged"),
        (lambda state: state.pop("settings"), "damaged"),
        (lambda state: state.update(contents=None), "damaged"),
        (lambda state: state["contents"].update(classes=4), "damaged"),
        (lambda state: state["contents"]["kept"].pop(), "damaged"),
        (lambda state: flip_a_bit(state["contents"]["kept"][0][1]), "damaged"),
        (lambda state: flip_a_bit(state["contents"]["tables"]["matrix"]), "damaged"),
    ],
)
def test_damaged_or_newer_state_is_refused_and_changes_nothing(damage, message):
    problem = make("multiclass")
    meter, state = meter_of(problem, range(40)), meter_of(problem, range(9)).state_dict()
    before = meter.compute()
    damage(state)
    with pytest.raises(ValueError, match=message):
        meter.load_state_dict(state)
    assert_same_bits(meter.compute(), before)


def test_without_a_process_group_all_reduce_is_a_copy():
    problem = make("binary")
    meter = meter_of(problem, range(40))
    merged = meter.all_reduce()
    meter.reset()
    assert_matches_evaluate(merged.compute(), problem)
    assert np.isnan(meter.compute()["f1"]).all()

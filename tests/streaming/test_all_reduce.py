"""`all_reduce` between three real processes, over gloo on loopback."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.reference import assert_same_bits
from tests.resampling.problems import PROBLEMS
from tests.streaming.ranks import NAMES, RANKS, SITES

pytest.importorskip("torch")


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """What each rank found in each scenario."""
    folder = tmp_path_factory.mktemp("ranks")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.streaming.ranks", str(rank), str(folder)],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"GLOO_SOCKET_IFNAME": loopback, "GPUEVAL_BACKEND": "numpy"},
        )
        for rank in range(RANKS)
    ]
    try:
        assert [process.wait(timeout=300) for process in processes] == [0] * RANKS
    finally:
        for process in processes:
            process.kill()
            process.wait()
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(RANKS)]


@pytest.mark.parametrize("name", NAMES)
def test_uneven_and_empty_ranks_get_the_one_process_result_each_time(name, ranks):
    for rank in ranks:
        first, second, unchanged = rank[name]
        assert_same_bits(first, PROBLEMS[name].evaluate())
        assert_same_bits(second, first)
        assert unchanged


def test_ranks_that_all_saw_nothing_get_nan(ranks):
    assert all(np.isnan(rank["no data"]["roc_auc"]) for rank in ranks)


def test_a_subgroup_reduces_among_its_own_ranks(ranks):
    expected = PROBLEMS["binary"].but(metrics=["f1", "roc_auc"]).evaluate()
    for rank in ranks[1:]:
        assert_same_bits(rank["subgroup"], expected)


def test_ranks_join_their_slices_by_id_and_their_cases_in_order(ranks):
    problem = PROBLEMS["binary"].but(metrics=["f1", "roc_auc"])
    for rank in ranks:
        for found, by in zip(rank["slices"], [SITES, "case"], strict=True):
            assert_same_bits(found, problem.but(by=by).evaluate())


def test_zero_weights_cancel_a_samplers_padding(ranks):
    assert [rank["padding"] for rank in ranks] == [{"accuracy": 2 / 3}] * RANKS


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("settings", "settings differ"),
        ("models", "different models"),
        ("columns", "Put the columns in the same order"),
        ("bad batch", "On rank 1: In update 1"),
    ],
)
def test_an_error_on_one_rank_is_raised_on_all(scenario, message, ranks):
    if scenario not in ranks[0]:
        pytest.skip("the emulated GPU needs g++ and CuPy")
    for rank in ranks:
        assert message in rank[scenario]

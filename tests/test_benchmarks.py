"""Every workload builds at a tiny size, and its peers give our answer."""

import subprocess
import sys

import pytest

from benchmarks import growth
from benchmarks.__main__ import verdicts
from benchmarks.contest import Bench, check_agreement
from benchmarks.tables import TABLES, row
from benchmarks.timing import Timings

WORKLOADS = [
    pytest.param(table, workload, id=f"{table}-{number}-{workload.title}")
    for table, workloads in TABLES.items()
    for number, workload in enumerate(workloads)
    # The wide table repeats workloads at three sizes, which are all the same when rehearsed.
    if workload.title not in [earlier.title for earlier in workloads[:number]]
]


@pytest.fixture
def peers():
    modules = "torch torchmetrics torcheval scors rapidstats polarbearings fairlearn monai dask"
    for module in modules.split():
        pytest.importorskip(module)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("table", "workload"), WORKLOADS)
def test_the_peers_agree(table, workload, peers):
    bench = Bench(gpu=table == "gpu", rehearsal=True, stretch=1e-4, both_modes=table == "wide")
    contest = workload.build(bench)
    ours = contest.ours()
    assert contest.peers
    for peer in contest.peers.values():
        check_agreement(ours, peer.run(), peer.tolerance)


def test_another_answer_is_noticed():
    with pytest.raises(AssertionError):
        check_agreement([0.5, 0.7], [0.5, 0.71], 1e-4)


def test_the_command_prints_a_row_and_draws_a_chart(peers, tmp_path, pytestconfig):
    chart = tmp_path / "ratios.png"
    command = ["-m", "benchmarks", "--rehearse", "--only", "metrics.f1", "--chart", chart]
    output = subprocess.check_output([sys.executable, *command], cwd=pytestconfig.rootpath)
    assert b"| metrics.f1_score | 10 rows |" in output
    assert chart.read_bytes().startswith(b"\x89PNG")


def test_each_kind_of_target_is_judged():
    workload = row("", "", 2, 0.7, reads=2, bytes_a_row=32, seconds=0.01)
    timings = Timings("", 1, 1000, 0.02, 30_000, [], [], pass_seconds=0.012)
    assert verdicts(workload, timings, ratio=2.5).split("; ") == [
        "2x met",
        "70% of copy bandwidth (60%) missed",
        "2 reads (1.7) met",
        "32 bytes a row (30) met",
        "10 ms missed",
    ]


@pytest.mark.parametrize("build", growth.CALLS.values())
def test_each_growth_call_runs(build):
    sizes = build.__code__.co_varnames[: len(build.__defaults__)]
    seconds, peak = growth.measure(build(**dict.fromkeys(sizes, 4)))
    assert seconds > 0 and peak > 0

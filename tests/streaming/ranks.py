"""One of three gloo ranks: python -m tests.streaming.ranks RANK FOLDER."""

import datetime
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import gpueval as ge
from tests.emulator import emulated_cupy, install
from tests.resampling.problems import PROBLEMS
from tests.streaming.feeding import feed, feed_with_ids, meter_of

RANKS = 3
NAMES = ["multiclass", "multilabel-grid", "binary-float-weights", "binary-mixed-dtypes", "strings"]
SHARES = [[], [range(3), range(3, 29)], [range(29, 40)]]
SITES = np.repeat(["west", "north", "south", "east"], 10)  # the last is on one rank only


def reduced(meter, group=None):
    try:
        return dict(meter.all_reduce(group).compute())
    except ValueError as error:
        return str(error)


def scenarios(rank, distributed):
    for name in NAMES:
        meter = meter_of(PROBLEMS[name], *SHARES[rank])
        before = meter.state_dict()
        yield name, [reduced(meter), reduced(meter), meter.state_dict() == before]

    problem = PROBLEMS["binary"].but(metrics=["f1", "roc_auc"])
    by_id, by_case = meter_of(problem), meter_of(problem, *SHARES[rank], by="case")
    for rows in SHARES[rank]:
        feed_with_ids(by_id, problem, rows, SITES)
    yield "slices", [reduced(by_id), reduced(by_case)]
    yield "no data", reduced(meter_of(problem))
    yield "settings", reduced(meter_of(problem, range(5), threshold=0.25 if rank == 2 else 0.5))
    one_model = PROBLEMS["binary-one-model"]
    yield "models", reduced(feed(meter_of(problem), one_model if rank else problem, range(5)))
    framed = ge.Meter(task="multiclass")
    framed.update([0], pd.DataFrame([[0.9, 0.1]], columns=["cat", "dog"][:: -1 if rank else 1]))
    yield "columns", reduced(framed)
    if install.problem() is None:
        yield "bad batch", after_a_bad_batch(rank)

    pair = distributed.new_group([1, 2])
    if rank:
        yield "subgroup", reduced(meter_of(problem, *SHARES[rank]), pair)

    # Three rows on two ranks: the first is wrong, and comes again as padding.
    meter = ge.Meter(task="binary", metrics="accuracy")
    if rank:
        meter.update([1, 1], [[0, 1], [1, 0]][rank - 1], [[1, 1], [1, 0]][rank - 1])
    yield "padding", reduced(meter)


def after_a_bad_batch(rank):
    if rank != 1:
        return reduced(ge.Meter(task="binary"))
    with emulated_cupy():
        meter = ge.Meter(task="binary", backend="cupy")
        meter.update(np.array([1]), np.array([np.nan]))
        return reduced(meter)


def main(rank, folder):
    import torch.distributed as distributed

    if rank == 1 and install.problem() is None:
        install.stand_in_for_the_driver()
    distributed.init_process_group(
        "gloo",
        (folder / "rendezvous").as_uri(),
        datetime.timedelta(seconds=120),
        world_size=RANKS,
        rank=rank,
    )
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(dict(scenarios(rank, distributed))))
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))

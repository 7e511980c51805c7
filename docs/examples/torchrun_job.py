"""Validate on several processes, and count each row exactly once.

Run: torchrun --nproc-per-node 2 docs/examples/torchrun_job.py
"""

import torch
import torch.distributed as distributed
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import gpueval as ge

TASK = {"task": "binary", "metrics": ["roc_auc", "accuracy"]}
ROWS = 1001  # two ranks cannot share them evenly


def main() -> None:
    distributed.init_process_group("gloo")
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    torch.manual_seed(0)  # every rank has the same data; the scores stand in for a model
    targets = torch.randint(2, (ROWS,))
    scores = torch.sigmoid(targets + torch.randn(ROWS) - 0.5)
    dataset = TensorDataset(targets, scores)
    loader = DataLoader(dataset, batch_size=64, sampler=DistributedSampler(dataset))

    # The sampler repeats rows until the ranks have equally many, and deals them out in turn.
    # The repeats come last, so each rank knows how many of its rows are real.
    real_rows = len(range(rank, len(dataset), ranks))
    meter, done = ge.Meter(**TASK), 0
    for target, score in loader:
        is_real = torch.arange(done, done + len(target)) < real_rows
        meter.update(target, score, sample_weight=is_real)
        done += len(target)

    merged = meter.all_reduce()  # every rank calls it, and gets the same result
    report = merged.compute()
    assert merged.confusion().matrix.sum() == ROWS
    assert dict(report) == dict(ge.evaluate(targets, scores, **TASK))
    if rank == 0:
        print(report)
        print(f"{ranks} ranks saw {ranks * done} rows, and counted {ROWS}.")
        print("The meter equals one evaluate.")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()

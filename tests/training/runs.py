"""Loops that run on one process or, as `python -m tests.training.runs` under torchrun, on two."""

import copy
import pickle
from pathlib import Path

import lightning
import torch
import torch.distributed as distributed
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import gpueval as ge
from gpueval.torch import Metrics

ROWS, CUT = 41, 16  # a checkpoint is taken after CUT rows
_generator = torch.Generator().manual_seed(0)
TARGET = torch.randint(3, (ROWS,), generator=_generator)
LOGITS = torch.randn(ROWS, 3, generator=_generator) + torch.eye(3)[TARGET]
TASK = {
    "task": "multiclass",
    "num_classes": 3,
    # The number of rows shows a row counted twice, which a ratio may not.
    "metrics": ["f1", "auroc_macro", {"rows": lambda counts: counts.support.sum(axis=-1)}],
}


def expected(rows=slice(None), prefix=""):
    return ge.evaluate(TARGET[rows], LOGITS[rows].softmax(1), **TASK).to_dict(prefix)


def floats(tensors):
    return {key: value.item() for key, value in tensors.items()}


def new_metrics(**options):
    return Metrics(**TASK, from_logits=True, **{"dataset_size": ROWS} | options)


def fed(metrics, rows=slice(None), batch_size=4, shuffle=False):
    dataset = TensorDataset(LOGITS[rows], TARGET[rows])
    sampler = DistributedSampler(dataset, shuffle=shuffle) if distributed.is_initialized() else None
    for batch in DataLoader(dataset, batch_size, sampler=sampler):
        metrics.update(*batch)
    return metrics


def resumed(state):
    metrics = new_metrics()
    metrics.load_state_dict(state)
    return floats(fed(metrics, slice(CUT, None)).compute())


class Module(lightning.LightningModule):
    """Its inputs are the logits, so every epoch has the same values."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.whole_run, self.val = new_metrics(), new_metrics(prefix="val/")
        self.steps = self.val.clone(prefix="train/")
        for metrics in (self.whole_run, self.val, self.steps):
            metrics.persistent(True)

    def training_step(self, batch):
        self.whole_run.update(*batch)
        self.steps(*batch)
        self.log_dict(self.steps, on_step=True, on_epoch=True)
        return self.weight * 0

    def validation_step(self, batch):
        self.val.update(*batch)
        self.log_dict(self.val)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def fit(folder, ranks, epochs, checkpoint=None):
    best = ModelCheckpoint(folder, "best", "val/auroc_macro", mode="max")
    last_step = ModelCheckpoint(folder, "step", every_n_train_steps=6 // ranks)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=ranks,
        max_epochs=epochs,
        callbacks=[best, last_step],
        logger=TensorBoardLogger(folder, name="", version="events"),
        log_every_n_steps=1,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    module, loader = Module(), DataLoader(TensorDataset(LOGITS, TARGET), batch_size=8)
    trainer.fit(module, loader, loader, ckpt_path=checkpoint, weights_only=True)
    return {
        "logged": floats(trainer.callback_metrics),
        "best": best.best_model_score.item(),
        "whole run": floats(module.whole_run.compute()),
    }


def scenarios(rank):
    metrics = fed(new_metrics(), shuffle=True)
    yield "padding", [floats(metrics.compute()), floats(copy.deepcopy(metrics).compute())]
    yield "two epochs", floats(fed(metrics, batch_size=5).compute())
    yield "only a repeat", floats(fed(new_metrics(dataset_size=1), slice(1)).compute())
    in_a_group = new_metrics(process_group=distributed.new_group()).clone()
    yield "a clone in a group", floats(fed(in_a_group).compute())
    yield "no sync", floats(fed(new_metrics(sync_on_compute=False)).compute())

    metrics, read = new_metrics(dataset_size=None), []
    for rows in (slice(CUT), slice(CUT, None)):
        if rank == 0:
            metrics.update(LOGITS[rows], TARGET[rows])
        read.append(floats({key: scalar.compute() for key, scalar in metrics.items()}))
    yield "empty rank", read

    holder = torch.nn.ModuleDict({"metrics": metrics})
    yield "rank 0 saves alone", holder.state_dict() if rank == 0 else {}

    state = fed(new_metrics(), slice(CUT)).state_dict()
    yield "state", state
    yield "resumed", [resumed(state), resumed(torch.load("one.pt", weights_only=True))]

    yield "fit", fit("two", ranks=2, epochs=1)
    yield "fit after two", fit("two-two", ranks=2, epochs=2, checkpoint="two/best.ckpt")
    yield "fit after one", fit("one-two", ranks=2, epochs=2, checkpoint="one/best.ckpt")


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    Path(f"{rank}.pickle").write_bytes(pickle.dumps(dict(scenarios(rank))))
    distributed.barrier()
    distributed.destroy_process_group()

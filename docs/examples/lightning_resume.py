"""Keep a plain meter in a Lightning checkpoint, so that a resumed run counts each row once.

Run: python docs/examples/lightning_resume.py
Or:  torchrun --nproc-per-node 2 docs/examples/lightning_resume.py
"""

import os
import tempfile
from pathlib import Path

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import gpueval as ge

TASK = {"task": "binary", "metrics": ["roc_auc", "f1"], "threshold": 0}  # 0, for logits
SEEN = []  # only for the check at the end


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)
        self.meter = ge.Meter(**TASK)  # never reset, so it covers the whole run

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        inputs, target = batch
        logits = self.layer(inputs).squeeze(1)
        self.meter.update(target, logits)
        SEEN.append((target, logits.detach()))
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, target)

    def on_train_epoch_end(self) -> None:
        report = self.meter.all_reduce().compute()  # with one process, all_reduce is a copy
        self.log_dict(report.to_dict("train/"), sync_dist=True)

    def on_save_checkpoint(self, checkpoint: dict) -> None:
        # Every rank comes here, but only rank 0's checkpoint is written, so it takes their sum.
        checkpoint["meter"] = self.meter.all_reduce().state_dict()

    def on_load_checkpoint(self, checkpoint: dict) -> None:
        # One rank takes that sum back, or the next all_reduce would count it once for each.
        self.meter.reset()
        if self.global_rank == 0:
            self.meter.load_state_dict(checkpoint["meter"])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


def trainer(epochs: int) -> lightning.Trainer:
    return lightning.Trainer(
        max_epochs=epochs,
        devices=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def main() -> None:
    torch.manual_seed(0)
    features = torch.randn(500, 8)
    targets = (features[:, 0] + torch.randn(500) > 0).float()
    loader = DataLoader(TensorDataset(features, targets), batch_size=64)

    with tempfile.TemporaryDirectory() as folder:
        first = trainer(epochs=2)
        first.fit(Classifier(), loader)
        path = first.strategy.broadcast(Path(folder, "two_epochs.ckpt"))  # rank 0's folder
        first.save_checkpoint(path)

        # The meter's state has plain Python types only, so the safe loader takes it.
        assert "meter" in torch.load(path, weights_only=True)
        resumed = Classifier()
        trainer(epochs=4).fit(resumed, loader, ckpt_path=path, weights_only=True)

    merged = resumed.meter.all_reduce()
    report = merged.compute()
    truth, logits = (resumed.all_gather(torch.cat(p)).flatten() for p in zip(*SEEN, strict=True))
    assert merged.confusion().matrix.sum() == len(truth) == 4 * len(targets)
    assert dict(report) == dict(ge.evaluate(truth, logits, **TASK))
    resumed.print(report)
    resumed.print("The meter equals one evaluate.")


if __name__ == "__main__":
    main()

"""Log a Lightning module's metrics to TensorBoard, and keep the checkpoint with the best one.

Run: python docs/examples/lightning_metrics.py
Or:  torchrun --nproc-per-node 2 docs/examples/lightning_metrics.py
"""

import os
import tempfile

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from torch.utils.data import DataLoader, TensorDataset

import gpueval as ge
from gpueval.torch import Metrics

TASK = {"task": "multiclass", "num_classes": 3, "metrics": ["accuracy", "f1", "auroc_macro"]}
ROWS = 101  # two ranks cannot share them evenly


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(8, 3)
        self.train_metrics = Metrics(**TASK, prefix="train/", from_logits=True)
        self.val_metrics = Metrics(**TASK, prefix="val/", from_logits=True, dataset_size=ROWS)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        inputs, target = batch
        logits = self.layer(inputs)
        self.train_metrics(logits, target)  # a call also gives this step's values
        self.log_dict(self.train_metrics, on_step=True, on_epoch=True)
        return torch.nn.functional.cross_entropy(logits, target)

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        inputs, target = batch
        self.val_metrics.update(self.layer(inputs), target)
        self.log_dict(self.val_metrics)  # Lightning computes and resets when the epoch ends

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


def main() -> None:
    torch.manual_seed(0)
    features = torch.randn(300 + ROWS, 8)
    targets = (features[:, :3] + torch.randn(300 + ROWS, 3)).argmax(dim=1)
    train = DataLoader(TensorDataset(features[ROWS:], targets[ROWS:]), batch_size=32)
    val = DataLoader(TensorDataset(features[:ROWS], targets[:ROWS]), batch_size=32)

    model = Classifier()
    with tempfile.TemporaryDirectory() as folder:
        best = ModelCheckpoint(folder, monitor="val/auroc_macro", mode="max")
        trainer = lightning.Trainer(
            max_epochs=3,
            devices=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
            callbacks=[best],
            logger=TensorBoardLogger(folder),
            log_every_n_steps=1,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(model, train, val)

    logged = {key: trainer.callback_metrics[key].item() for key in model.val_metrics}
    probabilities = model.layer(features[:ROWS]).softmax(dim=1)
    assert logged == ge.evaluate(targets[:ROWS], probabilities, **TASK).to_dict("val/")
    assert best.best_model_score >= logged["val/auroc_macro"]
    model.print(logged)
    model.print("What Lightning logged equals one evaluate.")


if __name__ == "__main__":
    main()

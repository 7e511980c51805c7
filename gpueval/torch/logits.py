"""Which metrics need probabilities, and how logits become them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from gpueval.formulas.names import Metric
from gpueval.inputs.options import Options
from gpueval.inputs.stack import MULTICLASS
from gpueval.inputs.thresholds import Labelled, read_grid, read_threshold
from gpueval.torch.batches import Batch

_SURE_LOGIT = 8  # above it, float32 holds fewer than four digits of 1 - sigmoid


def needs_probabilities(metric: Metric, options: Options, threshold: Any, thresholds: Any) -> bool:
    """Every metric does, unless the order of the logits settles its value.

    Rounding makes unequal logits equal probabilities. So a metric that can do without them is given
    the logits themselves.
    """
    if metric.area:  # softmax changes the order within a class's column, and sigmoid does not
        return thresholds is not None or (options.task == MULTICLASS and not options.raw_scores)
    if metric.ratio or metric.overall or metric.top_k or metric.of_counts:
        return threshold is not None  # the default, one half, is a logit of 0
    return True


def check_thresholds(threshold: Any, thresholds: Any) -> None:
    """Refuses thresholds that were meant for logits, since they would meet probabilities."""
    cut, grid = read_threshold(threshold), read_grid(thresholds)
    if cut is not None and not _are_probabilities(cut):
        raise ValueError(
            "threshold must lie above 0 and at most at 1, since from_logits=True compares it with "
            "probabilities. To threshold the logits themselves, leave out from_logits."
        )
    if grid is not None and not 0 <= grid.ascending[0] <= grid.ascending[-1] <= 1:
        raise ValueError(
            "thresholds must lie in [0, 1], since from_logits=True compares them with "
            "probabilities. For a grid of logits, leave out from_logits."
        )


def _are_probabilities(cut: Any) -> bool:
    if isinstance(cut, Mapping):
        return all(map(_are_probabilities, cut.values()))
    values = cut.values if isinstance(cut, Labelled) else cut
    # best_threshold gives an infinite threshold for "never" and for "always".
    return bool(np.all(np.isinf(values) | ((values > 0) & (values <= 1))))


def with_probabilities(batch: Batch, options: Options) -> Batch:
    def convert(logits: torch.Tensor) -> torch.Tensor:
        if not logits.is_floating_point():
            raise TypeError(
                f"preds has dtype {logits.dtype}, but from_logits=True needs floats. If the "
                "arguments are swapped, note that preds comes first."
            )
        logits = logits.detach().float()
        if options.task != MULTICLASS:
            return _sigmoid(logits)
        return logits.softmax(batch.axes(logits, options, scores=True).class_axis)

    return batch.with_each_model(convert)


def _sigmoid(logits: torch.Tensor) -> torch.Tensor:
    """Float32's, except near 1, where its rounding would decide a wrong row's log loss."""
    logits = logits if logits.is_cuda else logits.cpu()  # Apple's GPUs have no float64
    return torch.where(logits > _SURE_LOGIT, logits.double().sigmoid(), logits.sigmoid())

"""`Metrics`, and the scalar metrics through which Lightning logs and resets it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
import torchmetrics

from gpueval.inputs.options import flag
from gpueval.results.report import read_prefix
from gpueval.torch.batches import Batch
from gpueval.torch.counts import SharedCounts
from gpueval.types import ArrayLike, MetricsLike, Predictions, SliceIds, Task

_SAVED = "counts"  # the key in a state_dict
_LOG_VALUES = "Log metrics.compute() when the epoch ends, and then call reset()."


class _OnSharedCounts(torchmetrics.Metric):
    """A metric without TorchMetrics' wrappers, which sync and cache tensors that it lacks.

    Their cache would also let a rank with no new batch skip an exchange that the others wait for.
    """

    def __init__(self, counts: SharedCounts) -> None:
        super().__init__()
        self._counts = counts

    def _wrap_update(self, update: Callable) -> Callable:
        return update

    def _wrap_compute(self, compute: Callable) -> Callable:
        return compute

    @property
    def update_called(self) -> bool:
        return not self._counts.is_empty

    def _tensor(self, values: float | list[float]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float64, device=self.device)


class _Scalar(_OnSharedCounts):
    """One key of a `Metrics`. Resetting it resets them all."""

    def __init__(self, counts: SharedCounts, key: str) -> None:
        super().__init__(counts)
        self.key = key

    def update(self, *_: Any, **__: Any) -> None:
        raise TypeError(f"{self.key!r} shares its counts with the other keys. Update the Metrics.")

    forward = update

    @torch.compiler.disable
    def compute(self) -> torch.Tensor:
        return self._tensor(self.pick(self._counts.values_for_keys()))

    def pick(self, values: Mapping[str, float]) -> float:
        if self.key not in values:
            raise ValueError(
                f"There is no single value for {self.key!r}: the batches gave the keys "
                f"{list(values)[:4]}, and Lightning needs them before any batch. {_LOG_VALUES}"
            )
        return values[self.key]

    @torch.compiler.disable
    def reset(self) -> None:
        self._forward_cache = None
        if not self._counts.is_empty:  # so a thousand keys clear the tables once
            self._counts.reset()

    def extra_repr(self) -> str:
        return repr(self.key)


class Metrics(_OnSharedCounts):
    """Several metrics from one count, in the place of a TorchMetrics `MetricCollection`.

    Parameters
    ----------
    task : {"binary", "multiclass", "multilabel"}
    metrics : str, callable, mapping or list, optional
        As `Meter` takes them. By default, a few count metrics.
    prefix : str
        Goes before every key. As in `Report.to_dict`, a last letter or digit gains a "/".
    from_logits : bool
        The predictions are logits. Metrics that need probabilities get their softmax or sigmoid,
        in float32, and thresholds are probabilities.
    dataset_size : int, optional
        The length of the dataset. The rows that a `DistributedSampler` repeats are then dropped.
    sync_on_compute : bool
        False keeps to this rank's counts, as when the rows have been gathered already.
    process_group : torch.distributed.ProcessGroup, optional
        The ranks that share the data. By default, all.
    **options
        The other options of `Meter`, such as `num_classes`, `ignore_index` and `thresholds`.

    Examples
    --------
    >>> import torch
    >>> metrics = Metrics(task="binary", metrics=["recall", "auroc"], prefix="val/",
    ...                   from_logits=True)
    >>> metrics.update(torch.tensor([2.0, -1.0, -3.0]), torch.tensor([1, 1, 0]))
    >>> {key: value.item() for key, value in metrics.compute().items()}
    {'val/recall': 0.5, 'val/auroc': 1.0}
    """

    def __init__(
        self,
        *,
        task: Task,
        metrics: MetricsLike | None = None,
        prefix: str = "",
        from_logits: bool = False,
        dataset_size: int | None = None,
        sync_on_compute: bool = True,
        process_group: Any = None,
        **options: Any,
    ) -> None:
        logits = bool(flag(from_logits, "from_logits"))
        sync = bool(flag(sync_on_compute, "sync_on_compute"))
        counts = SharedCounts(task, metrics, logits, dataset_size, sync, process_group, options)
        super().__init__(counts)
        self.prefix = read_prefix("" if prefix is None else prefix)
        # Lightning looks for a module's metrics once, so all must exist before the first batch.
        self._scalars = torch.nn.ModuleList(_Scalar(counts, key) for key in counts.keys() or ())
        self._in_checkpoints = False

    @torch.compiler.disable
    def update(
        self,
        preds: Predictions,
        target: ArrayLike,
        sample_weight: ArrayLike | None = None,
        by: SliceIds | None = None,
    ) -> None:
        """Count a batch, with no wait for the GPU.

        Parameters
        ----------
        preds, target : tensor
            The predictions and then the truth, in the shapes that `Meter.update` takes.
        sample_weight, by : array-like, optional
            A weight, and the id of a slice, for each sample.
        """
        self._counts.add(Batch(target, preds, sample_weight, by))
        if self._forward_cache is not None:
            self._show_step(None)

    @torch.compiler.disable
    def forward(
        self,
        preds: Predictions,
        target: ArrayLike,
        sample_weight: ArrayLike | None = None,
        by: SliceIds | None = None,
    ) -> dict[str, torch.Tensor]:
        """Count a batch as `update` does, and wait for the values of that batch on this rank."""
        batch = self._counts.add(Batch(target, preds, sample_weight, by))
        values = self._tensors(self._counts.values(batch))
        self._show_step(values)
        return values

    def _show_step(self, values: dict[str, torch.Tensor] | None) -> None:
        """Lightning logs a metric's `_forward_cache` as its value for the step."""
        self._forward_cache = values
        for scalar in self._scalars:
            scalar._forward_cache = values and values.get(self.prefix + scalar.key)

    @torch.compiler.disable
    def compute(self) -> dict[str, torch.Tensor]:
        """The values over all ranks, as 0-d float64 tensors. Every rank must call it.

        The keys are those of `Report.to_dict`.
        """
        return self._tensors(self._counts.values())

    def _tensors(self, values: dict[str, float]) -> dict[str, torch.Tensor]:
        tensors = self._tensor(list(values.values())).unbind()
        return {self.prefix + key: tensor for key, tensor in zip(values, tensors, strict=True)}

    @torch.compiler.disable
    def reset(self) -> None:
        """Forget every batch."""
        self._counts.reset()
        self._show_step(None)

    def clone(self, prefix: str | None = None, *, dataset_size: int | None = None) -> "Metrics":
        """A copy with counts of its own and, where given, another prefix and dataset size."""
        copy = super().clone()
        copy.prefix = self.prefix if prefix is None else read_prefix(prefix)
        if dataset_size is not None:
            copy._counts.start_a_pass(dataset_size)
        return copy

    @torch.compiler.disable
    def items(self) -> list[tuple[str, torchmetrics.Metric]]:
        """Each key with a scalar metric, as `LightningModule.log_dict` needs them."""
        self._counts.is_logged = True
        return list(self._by_key().items())

    def _by_key(self) -> dict[str, torchmetrics.Metric]:
        if not self._scalars:
            raise ValueError(
                "The keys must be known before the first batch. State the classes with "
                f"num_classes or labels, and give by='case' a summary. Otherwise: {_LOG_VALUES}"
            )
        return {self.prefix + scalar.key: scalar for scalar in self._scalars}

    def keys(self) -> list[str]:
        """The keys of `items`."""
        return list(self._by_key())

    def values(self) -> list[torchmetrics.Metric]:
        """The scalar metrics of `items`."""
        return list(self._by_key().values())

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._scalars)

    def __bool__(self) -> bool:
        return True  # even where the keys are not yet known

    def __getitem__(self, key: str) -> torchmetrics.Metric:
        scalars = self._by_key()
        return scalars[key if key in scalars else self.prefix + key]

    def persistent(self, mode: bool = True) -> None:
        """Whether the `state_dict` of a module that holds this has the counts. At first it has not.

        With them, every rank must call that module's `state_dict`, as Lightning does.
        """
        self._in_checkpoints = mode

    def state_dict(
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The counts of all ranks, to be loaded on any number of them. Every rank must call it."""
        state = super().state_dict(destination=destination, prefix=prefix, keep_vars=keep_vars)
        within_a_module = bool(prefix)
        if self._in_checkpoints or not within_a_module:
            state[prefix + _SAVED] = self._counts.saved(unless_finished=within_a_module)
        return state

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *others: Any) -> None:
        if prefix + _SAVED in state_dict:
            self._counts.load(state_dict.pop(prefix + _SAVED))
        super()._load_from_state_dict(state_dict, prefix, *others)

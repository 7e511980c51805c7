"""What a workload is: our call, the peers' calls on the same data, and where they run."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


def optional(module):
    """A peer's module, or None where it is not installed, as on many a GPU machine."""
    found = importlib.util.find_spec(module.partition(".")[0])
    return importlib.import_module(module) if found else None


@dataclass
class Peer:
    run: Callable
    checks_input: bool = False
    scale: float = 1  # it is timed on 1/scale of the work, and its time multiplied
    tolerance: float | None = 1e-4  # some count in float32; None if it answers another question
    threads: int | None = None  # PyTorch's


@dataclass
class Contest:
    """`ours` and every peer return the same numbers, or a list of them."""

    size: str
    ours: Callable
    peers: dict[str, Peer]
    input_bytes: int = 0
    calls: int = 1  # in one run
    rows: int = 0  # where there is a target of bytes a row

    def __post_init__(self):
        absent = tuple(name for name in ("TorchEval", "scors") if not optional(name.lower()))
        self.peers = {
            name: peer for name, peer in self.peers.items() if not name.startswith(absent)
        }


@dataclass
class Bench:
    """Makes a workload's data. `stretch` multiplies its number of rows."""

    gpu: bool = False
    rehearsal: bool = False  # the GPU table with no GPU: CPU tensors, to catch slips in the code
    stretch: float = 1.0
    both_modes: bool = False  # also time the peers with their checks on
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def device(self):
        return "cuda" if self.gpu and not self.rehearsal else "cpu"

    @property
    def xp(self):
        if self.device == "cpu":
            return np
        import cupy

        return cupy

    def rows(self, count, least=40):
        return max(least, round(count * self.stretch))

    def tensor(self, array):
        import torch

        return torch.as_tensor(array, device=self.device)

    def held(self, array):
        """The data as we are given it: a NumPy array, or a tensor on the GPU."""
        return self.tensor(array) if self.gpu else array

    def wait(self):
        if self.device == "cuda":
            import torch

            torch.cuda.synchronize()

    def torch_peers(self, name, run, **options):
        """A PyTorch peer on one thread and on all, since either may be the faster."""
        if self.gpu:
            return {name: Peer(run, **options)}
        return {name: Peer(run, **options), f"{name} (1 thread)": Peer(run, threads=1, **options)}

    def torchmetrics(self, run, **options):
        """`run` takes `validate_args`."""
        peers = self.torch_peers("TorchMetrics", lambda: run(False), **options)
        if self.both_modes:
            peers["TorchMetrics (checks on)"] = Peer(lambda: run(True), True, **options)
        return peers

    def slices(self, rows, count):
        """Ids in no order, as we are given them; and for a peer, the index of each slice's rows."""
        if not count:
            return None, [slice(None)]
        count = min(count, rows)
        ids = self.rng.permutation(np.arange(rows) % count)
        return self.held(ids), [self.tensor(np.flatnonzero(ids == i)) for i in range(count)]

    def predictions(self, truth, classes, models, right=0.8):
        guesses = self.rng.integers(0, classes, (models, *truth.shape), dtype=np.int32)
        hit = self.rng.random(guesses.shape, np.float32) < right
        return np.where(hit, truth, guesses)

    def logits(self, truth, classes, models, lead=3.0):
        scores = self.rng.standard_normal((models, *truth.shape, classes), np.float32)
        scores.reshape(models, -1, classes)[:, np.arange(truth.size), truth.ravel()] += lead
        return scores

    def probabilities(self, truth, models, lead=1.5):
        scores = self.rng.standard_normal((models, *truth.shape), np.float32)
        scores += (lead * (truth - 0.5)).astype(np.float32)
        return 1 / (1 + np.exp(-scores))

    def binary_truth(self, shape, rate):
        truth = (self.rng.random(shape, np.float32) < rate).astype(np.int64)
        truth[0], truth[1] = 0, 1
        return truth


def as_numpy(value):
    if isinstance(value, list | tuple):
        return np.array([as_numpy(part) for part in value])
    if hasattr(value, "cpu"):
        value = value.cpu().double().numpy()
    return np.asarray(value.get() if hasattr(value, "get") else value, np.float64)


def check_agreement(ours, theirs, tolerance):
    if tolerance is not None:
        ours, theirs = as_numpy(ours).ravel(), as_numpy(theirs).ravel()
        np.testing.assert_allclose(theirs, ours[: len(theirs)], tolerance, tolerance)

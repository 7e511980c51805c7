"""The highest label of a stack, from which its classes are inferred."""

from gpueval.backends.gpu.device import Device, Queue
from gpueval.backends.gpu.idle import keep_idle, take_idle
from gpueval.backends.gpu.launches import layout_key
from gpueval.backends.gpu.layout import describe
from gpueval.backends.gpu.plan import plan_labels
from gpueval.backends.gpu.source import struct
from gpueval.backends.gpu.transfer import launchable_parts
from gpueval.backends.gpu.words import Words
from gpueval.inputs.stack import Stack


class _Search:
    """A planned launch, and a word for its answer. A call waits for that, so any may reuse it."""

    def __init__(self, device: Device, stack: Stack) -> None:
        inputs, self._search = describe(stack), struct("Search")
        self._launch = plan_labels(device, inputs, stack.pred.dtype, self._search).bound()
        self._truth, self._pred = inputs.truth, inputs.pred
        self.found = Words(device, 1)

    def start(self, stack: Stack, found: Words) -> None:
        self._truth.data, self._pred.data = stack.truth.data.pointer, stack.pred.data.pointer
        self._search.found = found.address
        self._launch()


def highest_label(device: Device, stack: Stack) -> int:
    """Of a stack of labels, with no weights and at least one sample."""
    with Queue(device, (stack.truth, stack.pred), False) as queue:
        known = take_idle(key := (device, layout_key(stack)))  # only if one launch can read it
        found = Words(device, 1) if known is None else known.found
        found.clear(queue.stream)
        if known is not None:
            known.start(stack, found)
        else:
            _search_parts(device, stack, found)
        highest = found.download(1, queue.stream).item() % (1 << 64) - 1
    if known is not None:
        keep_idle(key, known)
    return highest


def _search_parts(device: Device, stack: Stack, found: Words) -> None:
    for part, _ in launchable_parts(device, stack):
        search = take_idle(key := (device, layout_key(part))) or _Search(device, part)
        search.start(part, found)
        keep_idle(key, search)
        del part

"""The highest label of a stack, from which its classes are inferred."""

from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.idle import keep_idle, take_idle
from gpueval.backends.gpu.launches import layout_key
from gpueval.backends.gpu.layout import describe
from gpueval.backends.gpu.plan import plan_labels
from gpueval.backends.gpu.source import struct
from gpueval.backends.gpu.transfer import launchable_parts
from gpueval.backends.gpu.words import download, zeroed
from gpueval.inputs.stack import Stack


def highest_label(device: Device, stack: Stack) -> int:
    """Of a stack of labels, with no weights and at least one sample."""
    with device.queue(stack.arrays) as queue:
        found = zeroed(device, 1, queue.stream)
        plan = take_idle(key := (device, layout_key(stack)))
        if plan is not None:  # only stacks that one launch can read have one
            _launch(device, stack, found.data.ptr, key, plan)
        else:
            for part, _ in launchable_parts(device, stack):
                key = (device, layout_key(part))
                _launch(device, part, found.data.ptr, key, take_idle(key))
                del part
        return int(download(device, found, 1, queue.stream).view("u8")[0]) - 1


def _launch(device: Device, stack: Stack, found: int, key: tuple, plan: tuple | None) -> None:
    if plan is None:
        inputs, search = describe(stack), struct("Search")
        launch = plan_labels(device, inputs, stack.pred.dtype, search)
        plan = inputs.truth, inputs.pred, search, launch
    truth, pred, search, launch = plan
    truth.data, pred.data, search.found = stack.truth.data.pointer, stack.pred.data.pointer, found
    launch()
    keep_idle(key, plan)

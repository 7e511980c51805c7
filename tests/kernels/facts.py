"""What can be known of the kernels' speed with no GPU. `python -m` prints it as tables."""

import functools
import re
from typing import NamedTuple

import numpy as np

import gpueval as ge
from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.source import kernel_source
from tests.emulator import emulated_cupy, ledger, nvrtc

# Of one multiprocessor of sm_90.
REGISTERS, THREADS, REGISTER_GRAIN = 1 << 16, 2048, 8


class Hot(NamedTuple):
    work: str
    file: str
    name: str
    wide_loads: int  # the least that it may have
    resident_blocks: int = 2


def _count(work, instance, *least):
    return Hot(work, "count.cu", f"count<{instance}, Nothing>", *least)


HOT = [
    _count("int64 labels", "Bits64, false, true, Labels", 2),
    _count("float32 logits", "Bits32, false, false, Argmax", 4),
    _count("16-bit logits", "Bits16, false, false, Argmax", 4),
    _count("16-bit logits, class_axis=1", "Bits16, false, true, Argmax", 4),
    _count("Masks (B, C, H, W)", "Bits32, false, true, Argmax", 4),
    _count("Binary scores", "Bits32, false, true, Decisions", 2),
    _count("Multi-label scores", "Bits32, false, false, Decisions", 4),
    _count("Grid sweep", "Bits32, false, false, Grid", 4, 1),
    _count("16-bit areas", "Bits16, false, true, Keys", 4),
    Hot("Inferring classes", "extremes.cu", "highest_label<Bits64>", 2),
    Hot("Before a sort", "packing.cu", "pack_cells<Bits32, unsigned>", 2),
    Hot("After a sort", "packing.cu", "mask_words<unsigned>", 2),
    Hot("Exact areas", "areas.cu", "sum_masked_areas", 0),
    Hot("Bootstrap draws", "resample.cu", "draw_units", 0),
    Hot("Bootstrap counts", "tally.cu", "tally_cells<false>", 0),
]


class MachineCode(NamedTuple):
    registers: int
    spill_bytes: int
    resident_blocks: int  # as registers allow
    wide_loads: int  # the most 16-byte loads with no branch between them
    merges_atomics: bool  # lanes that hit one shared counter take one turn, not one each


@functools.cache
def build(file, name):
    return nvrtc.compile(kernel_source(file), [name], 90, ("--std=c++17",))


def machine_code(kernel):
    compiled = build(kernel.file, kernel.name)
    resources, code = compiled.kernels[kernel.name], nvrtc.disassemble(compiled.cubin)
    allotted = -(-resources.registers // REGISTER_GRAIN) * REGISTER_GRAIN
    stretches = re.split(r"\bBRA\b|^\.L_", code, flags=re.MULTILINE)
    return MachineCode(
        resources.registers,
        resources.spill_bytes,
        min(THREADS, REGISTERS // allotted) // tuning.THREADS,
        max(stretch.count("LDG.E.128") for stretch in stretches),
        "ATOMS.POPC.INC" in code,
    )


def _table(*rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def kernel_table():
    rows = [["Work", "Kernel", "Registers", "Spills", "Occupancy", "16-byte loads in a row"]]
    for kernel in HOT:
        code = machine_code(kernel)
        occupancy = f"{code.resident_blocks * tuning.THREADS / THREADS:.0%}"
        name = f"`{kernel.name}`"
        rows += [[kernel.work, name, code.registers, code.spill_bytes, occupancy, code.wide_loads]]
    return _table(*rows)


def _calls(put):
    random = np.random.default_rng(0)
    rows, long = 400, tuning.OWN_KEY_SAMPLES
    binary, classes = put(random.integers(2, size=rows)), put(random.integers(40, size=rows))
    labels, tags = put(random.integers(40, size=(2, rows))), put(random.random((rows, 40)) < 0.3)
    scores = put(random.random((2, rows), np.float32))
    columns = put(random.random((2, rows, 40), np.float32))
    halves = put(random.random(long) < 0.5), put(random.random((2, long)).astype(np.float16))
    weights = put(random.random(rows))
    meter = ge.Meter(task="multiclass", num_classes=40, metrics=["accuracy", "top5_accuracy"])
    meter.update(classes, columns)
    multiclass, multilabel = {"task": "multiclass"}, {"task": "multilabel"}
    areas = {"task": "binary", "metrics": ["roc_auc", "average_precision"]}

    def call(function, *arrays, **options):
        return functools.partial(function, *arrays, **options)

    return {
        "`confusion` of labels": call(ge.confusion, classes, labels, num_classes=40, **multiclass),
        "The same, inferring the classes": call(ge.confusion, classes, labels, **multiclass),
        "`confusion` of logits": call(ge.confusion, classes, columns, **multiclass),
        "Multi-label `confusion`": call(ge.confusion, tags, columns, **multilabel),
        "Grid `sweep`": call(ge.sweep, tags, columns, thresholds=100, **multilabel),
        "`evaluate` of exact areas": call(ge.evaluate, binary, scores, **areas),
        "The same, of 16-bit scores": call(ge.evaluate, *halves, **areas),
        "The same, one-vs-rest": call(ge.evaluate, classes, columns, **areas | multiclass),
        "The same, with float weights": call(
            ge.evaluate, binary, scores, sample_weight=weights, **areas
        ),
        "`bootstrap` of exact areas": call(ge.bootstrap, binary, scores, n_resamples=8, **areas),
        "`Meter.update`": call(meter.update, classes, columns),
    }


def call_counts():
    rows = []
    with emulated_cupy() as cupy, ge.use_backend("auto"):
        for title, call in _calls(cupy.asarray).items():
            ledger.reset()
            call()
            ours = sum(launch.blocks > 0 for launch in ledger.launches)
            rows += [[title, ours, len(ledger.launches) - ours, len(ledger.syncs)]]
    return rows


def call_table():
    headings = ["Call", "Our kernels", "CuPy's sorts, scans, copies and fills", "Syncs"]
    return _table(headings, *call_counts())


if __name__ == "__main__":
    print(kernel_table(), call_table(), sep="\n\n")

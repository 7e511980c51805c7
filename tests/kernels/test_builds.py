"""The kernels build for real GPUs, into the machine code that their speed depends on."""

import functools
import re
import shutil
import subprocess

import pytest

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.source import kernel_folder, kernel_source, struct
from gpueval.inputs.values import Cause
from gpueval.numerics import areas, limbs
from tests.emulator import nvrtc

from .instances import INSTANCES, OTHERS, count_names

EVERY = [(file, name) for file, names in INSTANCES.items() for name in names]
HOT = {  # what the benchmarks' workloads run, and the 16-byte loads that a thread has in flight
    "count<Bits64, false, true, Labels, Nothing>": 2,
    "count<Bits32, false, false, Argmax, Nothing>": 4,
    "count<Bits16, false, false, Argmax, Nothing>": 4,
    "count<Bits32, false, true, Argmax, Nothing>": 4,
    "count<Bits32, false, false, Decisions, Nothing>": 1,
    "count<Bits32, false, true, Decisions, Nothing>": 1,
    "count<Bits32, false, false, Grid, Nothing>": 1,
    "count<Bits16, false, true, Keys, Nothing>": 1,
}


@functools.cache
def build(file, name, arch=90):
    return nvrtc.compile(kernel_source(file), [name], arch, ("--std=c++17",))


def test_every_kernel_is_listed():
    for path in kernel_folder().glob("*.cu"):
        declared = re.findall(r"__global__ void __launch_bounds__\(.*\) (\w+)\(", path.read_text())
        assert len(declared) == path.read_text().count("__global__")
        assert set(declared) == {name.partition("<")[0] for name in INSTANCES[path.name]}


@pytest.mark.parametrize(("file", "name"), EVERY)
def test_instance_builds_with_no_spills_and_no_flush_to_zero(file, name):
    compiled = build(file, name)
    resources = compiled.kernels[name]
    assert (resources.spill_bytes, resources.stack_bytes, resources.static_shared_bytes) == (
        0,
        0,
        0,
    )
    assert resources.registers * tuning.THREADS <= 1 << 16
    assert not re.findall(r"\b(?:setp?|slct|cvt|min|max)\S*\.ftz", compiled.ptx)
    assert "fma." not in compiled.ptx
    assert "warning" not in compiled.log


@pytest.mark.parametrize("arch", [75, 80, 100, 120])
@pytest.mark.parametrize("file", INSTANCES)
def test_each_kernel_builds_for_other_gpus(file, arch):
    def sample(scores, weighted, across, roles):
        if roles[1] != "Nothing":
            return scores == "Bits32" and weighted == across == (roles[0] == "Argmax")
        return roles[0] in ("Labels", "Keys") and scores == "Bits16" and across and not weighted

    names = OTHERS.get(file) or count_names(sample)
    assert nvrtc.compile(kernel_source(file), names, arch).cubin


@pytest.mark.parametrize("name", HOT)
def test_hot_kernels_load_16_bytes_and_count_in_shared_memory(name):
    compiled = build("count.cu", name)
    code = nvrtc.disassemble(compiled.cubin)
    straight_stretches = re.split(r"\bBRA\b|^\.L_", code, flags=re.MULTILINE)
    assert max(stretch.count("LDG.E.128") for stretch in straight_stretches) >= HOT[name]
    assert "ATOMS.POPC.INC" in code  # lanes that hit one counter take one turn, not one each
    assert compiled.kernels[name].registers * tuning.THREADS * tuning.RESIDENT_BLOCKS <= 1 << 16


def test_resamples_are_tallied_four_to_a_load():
    assert "LDG.E.128" in nvrtc.disassemble(build("resample.cu", "tally_cells<false>").cubin)


@pytest.mark.parametrize("file", INSTANCES)
def test_each_file_compiles_alone_under_nvcc(file, tmp_path):
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    folder = kernel_folder()
    command = ["nvcc", "-I", folder, "-c", folder / file, "-o", tmp_path / "kernel.o"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_constants_agree_with_python():
    source = kernel_source("areas.cu")
    for module, names in [
        (limbs, ["DIGIT_BITS", "FLOAT_LIMBS", "LOWEST_TOP"]),
        (areas, ["WHOLE_BITS", "FRACTION_BITS"]),
    ]:
        for name in names:
            assert re.search(rf"\b{name} = {getattr(module, name)}\b", source)
    assert "{ " + ", ".join(cause.name for cause in Cause) in source.replace(" = 1,", ",")


def test_a_misspelt_field_is_an_error():
    with pytest.raises(AttributeError):
        struct("Job", tabel=1)

"""The kernels build for real GPUs, into the machine code that their speed depends on."""

import re
import shutil
import subprocess

import pytest

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.source import kernel_folder, kernel_source, struct
from gpueval.inputs.values import Cause
from gpueval.numerics import areas, limbs
from tests.emulator import nvrtc

from .facts import HOT, build, call_counts, machine_code
from .families import INSTANCES
from .families.counting import count_names

EVERY = [(file, name) for file, names in INSTANCES.items() for name in names]


def test_every_kernel_is_listed():
    for path in kernel_folder().glob("*.cu"):
        declared = re.findall(
            r"__global__ void __launch_bounds__\(.*\)\s+(\w+)\(", path.read_text()
        )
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

    names = count_names(sample) if file == "count.cu" else INSTANCES[file]
    assert nvrtc.compile(kernel_source(file), names, arch).cubin


@pytest.mark.parametrize("arch", [75, 89])
def test_decisions_do_not_spill_on_earlier_gpus(arch):
    def decisions(scores, weighted, across, roles):
        return scores in ("Bits16", "Bits32") and not weighted and roles == ("Decisions", "Nothing")

    compiled = nvrtc.compile(kernel_source("count.cu"), count_names(decisions), arch)
    assert [kernel.spill_bytes for kernel in compiled.kernels.values()] == [0] * 4


@pytest.mark.parametrize("kernel", HOT, ids=lambda kernel: kernel.name)
def test_hot_kernels_keep_their_loads_atomics_and_occupancy(kernel):
    code = machine_code(kernel)
    assert code.wide_loads >= kernel.wide_loads
    assert code.resident_blocks >= kernel.resident_blocks
    assert code.merges_atomics or kernel.file != "count.cu"


def test_no_call_takes_more_launches_or_waits_than_it_needs():
    """Our kernels, and then syncs."""
    found = {title: (ours, syncs) for title, ours, _, syncs in call_counts()}
    for title in ("labels", "logits"):
        assert found[f"`confusion` of {title}"] == (1, 1)
    assert found["Multi-label `confusion`"] == found["Grid `sweep`"] == (1, 1)
    assert found["The same, inferring the classes"] == (2, 2)
    assert found["`evaluate` of exact areas"] == (3, 2)
    assert found["`Meter.update`"] == (1, 0)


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

"""Installed outside the checkout, the package is whole: its command, data and kernel sources."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ["gpueval", "kernels", "pyproject.toml", "README.md", "LICENSE", ".gitignore"]
EXTRAS = ["cupy", "dask", "matplotlib", "ml_dtypes", "pandas", "polars", "sklearn", "torch"]


def run(*command, cwd, **variables):
    # Under a git hook, these would point git at the checkout.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(verb, *arguments, cwd):
    offline = ["--no-build-isolation"] if importlib.util.find_spec("hatchling") else []
    options = ["--no-deps", "--disable-pip-version-check", *offline]
    return run(sys.executable, "-m", "pip", verb, *options, *arguments, cwd=cwd)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """The folder that a copy of the working tree was installed into."""
    if importlib.util.find_spec("pip") is None or (
        request.param == "git" and not shutil.which("git")
    ):
        pytest.skip("installing needs pip and git")
    folder = tmp_path_factory.mktemp(request.param)
    source, target = folder / "source", folder / "target"
    source.mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    if request.param == "wheel":
        pip("wheel", source, cwd=folder)
        (requirement,) = folder.glob("gpueval-*-py3-none-any.whl")
    else:
        settings = ["user.name=Test", "user.email=test@example.invalid", "commit.gpgsign=false"]
        git = ["git", *(part for setting in settings for part in ("-c", setting))]
        for step in (["init"], ["add", "."], ["commit", "-m", "Copy the sources"]):
            run(*git, *step, cwd=source)
        requirement = f"git+{source.as_uri()}"
    pip("install", "--target", target, requirement, cwd=folder)
    return target


def test_the_only_top_level_package_is_gpueval(installed):
    names = {path.name for path in installed.iterdir() if path.suffix != ".dist-info"}
    assert names - {"bin", "Scripts"} == {"gpueval"}
    assert (installed / "gpueval" / "py.typed").is_file()


def test_the_command_finds_every_kernel_source(installed, tmp_path):
    (script,) = [*installed.glob("bin/gpueval*"), *installed.glob("Scripts/gpueval*")]
    output = run(script, "check", cwd=tmp_path, PYTHONPATH=str(installed))
    folder = installed / "gpueval" / "kernels"
    assert str(folder) in output
    ours, theirs = ({p.name for p in where.glob("*.cu*")} for where in (ROOT / "kernels", folder))
    assert ours == theirs


def test_the_demo_runs_with_only_the_base_dependencies(installed, tmp_path):
    program = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({EXTRAS}));"
        "import gpueval; print(gpueval.__file__); runpy.run_module('gpueval', run_name='__main__')"
    )
    output = run(sys.executable, "-c", program, "demo", cwd=tmp_path, PYTHONPATH=str(installed))
    assert output.startswith(str(installed))
    assert "McNemar's exact test" in output

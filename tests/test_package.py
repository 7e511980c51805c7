"""The package's shape: its public names, what importing it loads, and which way imports point."""

import ast
import importlib
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import gpueval as ge

PACKAGE = Path(ge.__file__).parent
PUBLIC = ["gpueval", "gpueval.metrics", "gpueval.plot"]
# Each part may import only itself and the parts before it.
LAYERS = [
    "types",
    "limits",
    "threads",
    "numerics",
    "inputs",
    "statistics",
    "formulas",
    "backends",
    "resampling",
    "results",
    "flow",
    "verbs",
    "streaming",
    "metrics",
    "plot",
    "torch",
    "cli",
    "__main__",
]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def packages_loaded_by(code):
    """The packages, beyond NumPy and the standard library, that `code` loads in a new process."""
    program = (
        f"import sys, numpy.random; before = set(sys.modules); {code};"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=PACKAGE.parent, text=True)
    return {name for name in output.split() if name[0] != "_"} - {*sys.stdlib_module_names, "numpy"}


@pytest.mark.parametrize("name", PUBLIC)
def test_all_lists_exactly_the_public_names(name):
    module = importlib.import_module(name)
    ours = [
        own
        for own, value in vars(module).items()
        if getattr(value, "__module__", "").startswith("gpueval.")
    ]
    assert sorted(module.__all__) == sorted(ours)
    assert all(getattr(module, own).__doc__ for own in ours)


@pytest.mark.parametrize("name", PUBLIC)
def test_no_module_is_named_after_a_public_function(name):
    module = importlib.import_module(name)
    files = {path.stem for path in Path(module.__file__).parent.iterdir()}
    assert files.isdisjoint(module.__all__)


def test_metrics_and_plot_need_no_import_of_their_own():
    assert isinstance(ge.__getattr__("metrics"), ModuleType)
    assert isinstance(ge.__getattr__("plot"), ModuleType)
    assert not hasattr(ge, "metric")


@pytest.mark.parametrize(
    "code",
    [
        "",
        "; ge.evaluate([0, 1], [0.2, 0.7], task='binary')",
        "; ge.metrics.f1_score([0, 1], [0, 1]); ge.metrics.roc_auc_score([0, 1], [0, 1])",
    ],
    ids=["import", "evaluate", "metrics"],
)
def test_nothing_is_loaded_but_numpy(code, monkeypatch):
    monkeypatch.delenv("GPUEVAL_BACKEND", raising=False)
    assert packages_loaded_by(f"import gpueval as ge{code}") == {"gpueval"}


def test_importing_allocates_no_large_block():
    """Freeing one would change how glibc treats the whole process's memory."""
    program = (
        "import tracemalloc, numpy.random; tracemalloc.start(); import gpueval;"
        "now, peak = tracemalloc.get_traced_memory(); print(peak - now)"
    )
    assert int(subprocess.check_output([sys.executable, "-c", program], cwd=PACKAGE.parent)) < 5e6


def test_imports_point_one_way():
    backwards = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = LAYERS.index(Path(path.relative_to(PACKAGE).parts[0]).stem)
        for name in imported_names(path):
            package, part, *_ = [*name.split("."), None]
            # The top of the package imports the calls, so only the command may import it.
            layer = LAYERS.index(part if part in LAYERS else "cli")
            if package == "gpueval" and layer > own:
                backwards.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert not backwards


def test_nothing_outside_the_backends_looks_inside_one_or_asks_which_it_has():
    names = ("protocol", "encoded", "batches", "folding", "choice")
    doors = tuple(f"gpueval.backends.{name}." for name in names)
    found = []
    for path in set(PACKAGE.rglob("*.py")) - set((PACKAGE / "backends").rglob("*.py")):
        for name in imported_names(path):
            inside = name.startswith("gpueval.backends") and not name.startswith(doors)
            if inside or name == "gpueval.backends.choice.CPU":
                found.append(f"{path.name} imports {name}")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            asks = isinstance(node, ast.Compare) or (
                isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "getattr")
            )
            if asks and re.search(r"(backend|engine|home)\.name|Backend\b", ast.unparse(node)):
                found.append(f"{path.name} has {ast.unparse(node)}")
    assert not found

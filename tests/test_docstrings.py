"""Every public callable has a docstring with its parameters and an example, which runs."""

import doctest
import importlib.util
import inspect
import re

import numpy as np
import pytest

import gpueval as ge

MODULES = {"gpueval": None, "gpueval.metrics": None, "gpueval.plot": "matplotlib"}


def public_callables():
    for module, needed in MODULES.items():
        if needed and not importlib.util.find_spec(needed):
            continue
        loaded = importlib.import_module(module)
        for name in loaded.__all__:
            public = getattr(loaded, name)
            if inspect.isclass(public) and issubclass(public, Warning):
                continue
            yield pytest.param(public, id=f"{module}.{name}")
            for member, value in inspect.getmembers(public) if inspect.isclass(public) else ():
                ours = str(getattr(value, "__module__", "")).startswith("gpueval")
                if inspect.isroutine(value) and ours and not member.startswith("_"):
                    yield pytest.param(value, id=f"{module}.{name}.{member}")


@pytest.mark.parametrize("public", list(public_callables()))
def test_the_docstring_names_each_parameter_and_its_example_runs(public):
    text = inspect.getdoc(public) or ""
    if not inspect.isclass(public) or public is ge.Meter:  # results are not made by their users
        described = text.partition("Parameters\n----------")[2]
        for name in set(inspect.signature(public).parameters) - {"self"}:
            assert re.search(rf"^(\w+, )*\**{name}\b", described, re.MULTILINE), name
    example = doctest.DocTestParser().get_doctest(text, {"ge": ge, "np": np}, "example", None, 0)
    assert example.examples
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=report.append).failed, "".join(report)

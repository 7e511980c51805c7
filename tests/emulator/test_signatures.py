"""Any call that the double accepts means the same to the real CuPy."""

import ast
import inspect
import operator
import re

import pytest

from . import cupy_double

real_cupy = pytest.importorskip("cupy", reason="needs CuPy, though no GPU")

PROTOCOLS = ("__dlpack__", "__dlpack_device__")


def public_paths(module, prefix=""):
    for name in module.__all__:
        member = getattr(module, name)
        if inspect.ismodule(member):
            yield from public_paths(member, f"{prefix}{name}.")
            continue
        yield prefix + name
        if inspect.isclass(member):
            attributes = [a for a in vars(member) if not a.startswith("_") or a in PROTOCOLS]
            yield from (f"{prefix}{name}.{attribute}" for attribute in attributes)


def real_signature(function):
    """Compiled functions give theirs in the docstring, with C types before the names."""
    try:
        return inspect.signature(function)
    except ValueError:
        listed = re.search(r"\((.*?)\)(?: ->.*)?$", function.__doc__.splitlines()[0])[1]
    untyped = re.sub(r"\w+ (?=\w)", "", listed)
    return signature_of(ast.parse(f"lambda {untyped}: 0", mode="eval").body.args)


def signature_of(arguments):
    parameter = inspect.Parameter
    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults

    def declared(names, defaults, kind):
        for name, default in zip(names, defaults, strict=True):
            value = parameter.empty if default is None else ast.unparse(default)
            if default is not None and not isinstance(default, ast.Name):
                value = ast.literal_eval(default)
            yield parameter(name.arg, kind, default=value)

    parameters = list(declared(arguments.args, defaults, parameter.POSITIONAL_OR_KEYWORD))
    if arguments.vararg:
        parameters.append(parameter(arguments.vararg.arg, parameter.VAR_POSITIONAL))
    parameters += declared(arguments.kwonlyargs, arguments.kw_defaults, parameter.KEYWORD_ONLY)
    return inspect.Signature(parameters)


def positional_names(signature):
    return [p.name for p in signature.parameters.values() if p.kind != p.KEYWORD_ONLY]


@pytest.mark.parametrize("path", list(public_paths(cupy_double)))
def test_double_matches_cupy(path):
    double, real = map(operator.attrgetter(path), (cupy_double, real_cupy))
    if not callable(double) or path in ("ndarray", "RawKernel"):  # Made by other calls.
        return
    ours, theirs = inspect.signature(double), real_signature(real)
    positional = positional_names(ours)
    assert positional == positional_names(theirs)[: len(positional)]
    for name, parameter in ours.parameters.items():
        default = theirs.parameters[name].default
        assert default in (parameter.default, getattr(parameter.default, "__name__", ...))

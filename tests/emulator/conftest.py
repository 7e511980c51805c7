import pytest

from . import emulated_cupy


@pytest.fixture
def cupy():
    with emulated_cupy() as module:
        yield module


@pytest.fixture
def build_kernel(cupy):
    def build(source, name="kernel"):
        return cupy.RawModule(code=source, name_expressions=[name]).get_function(name)

    return build

"""How much memory a call takes. NumPy reports its arrays to `tracemalloc`."""

import tracemalloc


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

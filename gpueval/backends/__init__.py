"""The primitives that turn a `Stack` into integers, on NumPy, on CuPy and over Dask chunks."""

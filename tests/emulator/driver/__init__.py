"""A stand-in for NVIDIA's driver, under the real CuPy.

| File | Job |
|---|---|
| `hooks.py` | Sends CuPy's calls of CUDA to Python functions, and their errors back. |
| `api.py` | Those functions, under the names that CuPy gives them. |
| `streams.py` | Which work is pending, and when it runs. |
| `memory.py` | Device and pinned memory, both of which are host memory here. |
| `kernels.py` | Compiles with g++ what CuPy would give to NVRTC, and launches it on the executor. |
| `libraries.py` | Thrust's sorts and CUB's scan, which CuPy ships as machine code, in NumPy. |
"""

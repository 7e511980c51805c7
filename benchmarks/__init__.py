"""Speed beside the peers. `python -m benchmarks --help` lists the tables."""

import os

# rapidstats' Poisson sampling overflows the default stack of its Rust threads.
os.environ.setdefault("RUST_MIN_STACK", str(64 << 20))

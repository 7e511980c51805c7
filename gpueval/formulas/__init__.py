"""From counts to floats. Each formula is written once and runs on the host for every backend."""

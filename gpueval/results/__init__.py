"""What calls return: counts with their metrics, sweeps, reports, intervals and comparisons."""

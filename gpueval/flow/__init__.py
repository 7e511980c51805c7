"""The middle of every call: from a problem to the jobs of a backend, and on to values."""

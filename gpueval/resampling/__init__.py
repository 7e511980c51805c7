"""Rank and encode the rows once, on the host, so that a resample is only a row of weights."""

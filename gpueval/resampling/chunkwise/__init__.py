"""A bootstrap of rows that lie in chunks. Each chunk is resampled apart, and only tables travel."""

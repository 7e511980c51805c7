"""`Meter`: metrics of data that comes in batches."""

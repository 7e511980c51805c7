"""Check, name and shape what the caller passed, once, into a `Problem`."""

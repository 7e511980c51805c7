"""The public calls. They only wire inputs, a backend, formulas and results together."""

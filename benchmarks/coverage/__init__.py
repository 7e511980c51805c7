"""Do the intervals, tests and verdicts keep their promises? Seeded simulations."""

"""A statistic is a table, and a rule for the cells that each row adds its weight to.

The rule is written once, here, in plain NumPy. A backend may fill a table in a faster way of its
own, which is tested against that rule. All else follows from tables being sums: a slice offsets
the cell, a resample multiplies the weight, and batches, ranks and chunks add their tables.
A loss is a statistic too: there a row adds its weight times an amount, in fixed point.
"""

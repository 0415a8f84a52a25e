"""Counts traffic behind ingest, so that a span pays nothing for a chart. Start at `following.py`.

`recounting.py` reads what has changed, with `totals.py` for the figures and `failures.py` and `scores.py` for
what went wrong. `tallies.py` and `occurrences.py` then write the outcome, in one short transaction.
"""

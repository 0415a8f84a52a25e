"""Watches production: counts traffic behind ingest, and groups its failures into problems.

`trajectories/` only announces what has changed. `counting/` follows those changes, and keeps a row for each
conversation, the hourly tallies and each problem's occurrences. Start at `counting/following.py`.
`grouping/` decides which failures are one problem, and does not use the database.
"""

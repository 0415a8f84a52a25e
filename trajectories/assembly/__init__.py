"""Joins a trajectory's spans into turns, and gives the turns their marks. It does not use the database.

Start at `turns.assemble`, whose result is defined in `outline.py`. `tree.py` links the spans, `lineage.py`
finds each turn's previous turn, and `tool_uses.py` and `span_matching.py` give each turn its tools. All is
worked out from the whole set of spans, so the order in which they arrived makes no difference.
`segments.py` assembles a long trajectory a part at a time.
"""

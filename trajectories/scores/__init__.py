"""Keeps the scores of conversations in production: apps' feedback, people's thumbs and monitors' verdicts.

A score names its subject by ids that outlast a merge, and `selectors.py` joins it to a trajectory when it is
read. `actions.py` has the writes, `waiting.py` the scores that came before their spans, and `watchers.py`
tells the packages above of every change.
"""

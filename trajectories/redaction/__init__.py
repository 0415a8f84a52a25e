"""Replaces personal data in an app's traces with stand-ins, before anything is stored.

Start at `spans.redact_batch`. `rules.py` gives each app its `Redactor`, which `redactor.py` defines. That
finds values with `emails.py`, `numbers.py`, `phones.py` and `patterns.py`, and `stand_ins.py` names them
with a key of `keys.py`. Stand-ins are stored, so how they are made must not change.
"""

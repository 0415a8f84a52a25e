"""Stores spans so that what they repeat is kept once, and so that each can be put back letter for letter.

Start at `writing.store_spans`. `packing.py` cuts a span into the pieces of `pieces.py`, which become
`Content` rows. `summaries.py` is what is kept beside them for assembly, and `contents.py` reads them back.
`refreshing.py` assembles behind the writers, and `erasing.py` deletes.
The bytes of pieces, digests and fingerprints are stored, so changing how they are made needs a migration.
"""

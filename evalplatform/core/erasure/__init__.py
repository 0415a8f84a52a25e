"""Erases an end user from every app.

Each app that keeps an end user's words, or anything made from them, has an `erasure.py` with a `Holder`.
`registry.py` says what that is, and `procedure.py` calls them all. `words.py` recognises a quotation,
`blanking.py` has the writes that the apps share, and `wiping.py` clears what SQLite's files still hold.
"""

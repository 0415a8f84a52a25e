"""Decides which failures have one cause, and so are one problem. It does not use the database.

Start at `causes.py`. For an error, `messages.py` finds the sentence that says what went wrong, and
`patterns.py` takes out of it what differs from one time to the next. A cause depends on nothing but its own
failure, so the order in which failures arrive makes no difference.
"""

"""Tells chats and programs of alerts, releases, runs and budgets.

An app calls `announce` in `announcing.py`, in the transaction of its change, which queues a `Delivery` for
each webhook. `tasks.py` delivers it and retries, and `formats.py` has each receiver's form of a message.
"""

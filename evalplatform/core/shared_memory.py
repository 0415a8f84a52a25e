"""Shares a value among the supervisor and its children, where neither a disk nor the database is needed."""

import mmap


def shared_time() -> "memoryview[float]":
    """Returns a list of one number, at first zero. Every process that is forked later sees its changes."""
    return memoryview(mmap.mmap(-1, 8)).cast("d")

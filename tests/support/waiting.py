import time


def eventually(check, seconds=60):
    """The first true result of `check`. The limit only ends a test that would otherwise hang."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.03)
    return result

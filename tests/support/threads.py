import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection


def at_once(count, action):
    """Run `action` on as many threads and connections, released together."""
    barrier = threading.Barrier(count)

    def run(number):
        barrier.wait()
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))

import sqlite3
import time

from django.db.backends.sqlite3 import base

RETRY_SECONDS = 0.001


class DatabaseWrapper(base.DatabaseWrapper):
    """Django's SQLite backend, with a shorter wait between tries for the write lock.

    SQLite's own waits grow to 100 ms, so a request could sleep through every gap that a busy worker leaves.
    """

    def _start_transaction_under_autocommit(self) -> None:
        patience = self.settings_dict["OPTIONS"]["timeout"]
        deadline = time.monotonic() + patience
        with self.wrap_database_errors:
            self.connection.execute("PRAGMA busy_timeout = 0")
            try:
                while not self._begin(last_try=time.monotonic() > deadline):
                    time.sleep(RETRY_SECONDS)
            finally:
                self.connection.execute(f"PRAGMA busy_timeout = {patience * 1000}")

    def _begin(self, *, last_try: bool) -> bool:
        try:
            # A transaction that starts as a reader cannot wait for the write lock later, and fails instead.
            self.connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if last_try or not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
            return False
        return True

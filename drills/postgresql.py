"""A PostgreSQL server that belongs to one drill."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg

from drills.promises import CannotRun
from tests.support.waiting import eventually

# PostgreSQL refuses to run as root.
OWNER = "postgres" if os.geteuid() == 0 else None


def program(name: str) -> str:
    """Returns the path of one of PostgreSQL's programs, which Debian keeps off the path, by version."""
    on_path = shutil.which(name)
    if on_path:
        return on_path
    installed = list(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not installed:
        raise CannotRun(f"It needs PostgreSQL's server, and {name} is not on the path.")
    newest = max(installed, key=lambda path: float(path.parts[-3]))
    return str(newest)


class PostgreSQL:
    def __init__(self, folder: Path) -> None:
        self._log = folder / "log"
        self._options: dict[str, Any] = {"cwd": folder, "user": OWNER, "stdin": subprocess.DEVNULL}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"
        command = [program("initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8"]
        subprocess.run(
            [*command, "--no-locale", "--no-sync"], check=True, capture_output=True, **self._options
        )
        self._server: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        with self._log.open("a") as log:
            self._server = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, **self._options
            )
        eventually(self._answers)

    def _answers(self) -> bool:
        assert self._server
        assert self._server.poll() is None, self._log.read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False

    def stop(self) -> None:
        """Stops as in a crash. No checkpoint is written, so the next start recovers from the log."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT)
            self._server.wait(30)


@contextmanager
def private_postgresql(parent: Path | None = None) -> Iterator[PostgreSQL]:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        if OWNER:
            shutil.chown(folder, OWNER)
        server = PostgreSQL(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()

"""Tells a web process that has stopped answering from one that is busy. The supervisor runs it."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from evalplatform.core.front.handover import Handover
from evalplatform.core.shared_memory import shared_time

PING_PATH = "/healthz/web"
"""Its answer takes the event loop and a new thread, as any request does, but not the database."""
PING = f"GET {PING_PATH} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n".encode()
PING_EVERY_SECONDS = 2
SLOW_SECONDS = 5
SILENT_SECONDS = 15
# A process counts as busy if it used this share of a processor while it did not answer.
BUSY_SHARE = 0.1
BUSY_SECONDS = 120

# This is when the oldest ping that has no answer was sent, or else zero.
_waiting_since = shared_time()


def web_is_answering() -> bool:
    return not _waiting_since[0] or time.monotonic() - _waiting_since[0] < SLOW_SECONDS


def note_answer() -> None:
    """The web process calls this itself, since a busy supervisor reads the answer late."""
    _waiting_since[0] = 0


class WebWatchdog:
    """Watches one web process. It never waits, so the supervisor can call it in its loop."""

    def __init__(self, handover: Handover, pid: int) -> None:
        self._handover = handover
        self._pid = pid
        self._ping: socket.socket | None = None
        self._pinged_at = 0.0
        self._silent_since: float | None = None
        self._cpu_seconds_before = 0.0

    def has_hung(self) -> bool:
        self._collect_answer()
        if self._ping is None and time.monotonic() - self._pinged_at >= PING_EVERY_SECONDS:
            self._send_ping()
        if self._silent_since is None:
            return False
        silence = time.monotonic() - self._silent_since
        if silence < SILENT_SECONDS:
            return False
        is_busy = _cpu_seconds(self._pid) - self._cpu_seconds_before > BUSY_SHARE * silence
        return silence > BUSY_SECONDS or not is_busy

    def close(self) -> None:
        if self._ping:
            self._ping.close()
            self._ping = None

    def _send_ping(self) -> None:
        self._pinged_at = time.monotonic()
        if self._silent_since is None:
            self._silent_since = self._pinged_at
            self._cpu_seconds_before = _cpu_seconds(self._pid)
        if not _waiting_since[0]:
            _waiting_since[0] = self._pinged_at
        # If the web process takes no more connections, the silence goes on.
        with suppress(OSError):
            self._ping = self._handover.connect()
            self._ping.send(PING)

    def _collect_answer(self) -> None:
        if self._ping is None:
            return
        try:
            answer = self._ping.recv(1024)
        except BlockingIOError:
            return
        except OSError:
            answer = b""
        self.close()
        if answer.startswith(b"HTTP/1.1 204"):
            self._silent_since = None


def _cpu_seconds(pid: int) -> float:
    """Returns the processor time that a process has used, or zero on a system without /proc."""
    try:
        after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return 0
    user_ticks, system_ticks = after_name[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

"""Runs the drills, or those named as in `make drills ARGS="worker web"`. A broken promise exits with 1."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import cast

from drills import endless, full_disk, machines, memory_cap, recovery, soak
from drills.faults import FAULTS
from drills.promises import CannotRun, Promise

LIMIT_SECONDS = 420
# Each takes a folder and `on_postgresql`.
DRILLS: dict[str, Callable[..., Iterator[Promise]]] = {
    **{name: partial(recovery.drill, fault) for name, fault in FAULTS.items()},
    "endless": endless.drill,
    "full-disk": full_disk.drill,
    "memory-cap": memory_cap.drill,
}
NAMES = [*DRILLS, "machines", "soak"]

Drill = Callable[[Path], Iterator[Promise]]


class OutOfTime(BaseException):
    """It is no `Exception`, so that nothing that tries again can swallow it."""


def _out_of_time(*details: object) -> None:
    raise OutOfTime


def _report(promise: Promise) -> None:
    label = "kept" if promise.is_kept else "BROKEN"
    print(f"  {label:8}{promise.what:52}{promise.detail}", flush=True)


def perform(name: str, drill: Drill, seconds: int) -> bool:
    """Runs a drill for at most so many seconds, and returns whether every promise was kept."""
    print(f"{name} (load average {os.getloadavg()[0]:.1f})", flush=True)
    folder = Path(tempfile.mkdtemp(prefix=f"drill-{name}-"))
    is_kept = True
    signal.alarm(seconds)
    try:
        # Closing the generator stops the servers that it has started.
        with closing(cast(Generator[Promise, None, None], drill(folder))) as promises:
            for promise in promises:
                _report(promise)
                if not promise.is_kept:
                    is_kept = False
    except OutOfTime:
        _report(Promise("the drill ends", False, f"it was stopped after {seconds} s"))
        is_kept = False
    except CannotRun as error:
        print(f"  NOT RUN {error}", flush=True)
        shutil.rmtree(folder)
        return False
    except Exception as error:
        traceback.print_exc()
        _report(Promise("the drill ends", False, repr(error)[:200]))
        is_kept = False
    finally:
        signal.alarm(0)
    if is_kept:
        shutil.rmtree(folder)
    else:
        print(f"  The servers' logs are in {folder}", flush=True)
    return is_kept


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m drills", description="Breaks servers of its own, on loopback."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; default: all")
    parser.add_argument("--postgresql", action="store_true", help="run each drill on PostgreSQL")
    parser.add_argument("--minutes", type=float, default=10, help="the soak's length (default: 10)")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in NAMES:
            parser.error(f"there is no drill “{name}”. The drills are {', '.join(NAMES)}.")
    if not 1 <= arguments.minutes <= 1440:
        parser.error("--minutes must be between 1 and 1440.")
    return arguments


def main() -> int:
    arguments = _parse_arguments()
    # A drill must never reach a database that it did not start.
    os.environ.pop("DATABASE_URL", None)
    signal.signal(signal.SIGALRM, _out_of_time)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    broken = []
    for name in arguments.names or NAMES:
        drill: Drill
        limit_seconds = LIMIT_SECONDS
        if name == "machines":
            drill = machines.drill
        elif name == "soak":
            soak_seconds = 60 * arguments.minutes
            drill = partial(soak.drill, seconds=soak_seconds, on_postgresql=arguments.postgresql)
            limit_seconds += round(soak_seconds)
        else:
            drill = partial(DRILLS[name], on_postgresql=arguments.postgresql)
        if not perform(name, drill, limit_seconds):
            broken.append(name)

    if broken:
        print(f"Promises were broken or not tried in: {', '.join(broken)}")
        return 1
    print("Every promise was kept.")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)

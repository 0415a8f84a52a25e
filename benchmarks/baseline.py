"""Runs the last release beside today's code, so that a target can be stated as a ratio on one machine."""

import compileall
import io
import statistics
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measuring import listed
from tests.support.installation import Installation

RELEASE = "923c5ba"
ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Paired:
    """These are the values that today's code and the release gave, measured in turn."""

    current: list[float]
    released: list[float]

    def add(self, value: float, *, released: bool) -> None:
        values = self.released if released else self.current
        values.append(value)

    @property
    def ratio(self) -> float:
        return statistics.median(self.current) / statistics.median(self.released)

    def detail(self, unit: str, *, decimals: int = 2) -> str:
        current = listed(self.current, decimals=decimals)
        released = listed(self.released, decimals=decimals)
        return f"now {current} {unit}; the release {released} {unit}"


def release_source() -> Path:
    """Returns a folder with the release's source. It runs on the packages that are installed today."""
    folder = ROOT / ".cache" / f"release-{RELEASE}"
    if not folder.exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        # An installation has its bytecode, so the release is not made to pay for compiling.
        compileall.compile_dir(folder, quiet=1)
    return folder


@contextmanager
def empty_installation(*, released: bool, **settings: Any) -> Iterator[Installation]:
    """Makes an installation in which nothing has run yet, of the release or of today's code."""
    with tempfile.TemporaryDirectory() as home, Installation(home, **settings) as site:
        if released:
            site.environment["PYTHONPATH"] = str(release_source())
        yield site


def is_release(site: Installation) -> bool:
    return site.environment.get("PYTHONPATH") == str(release_source())


def in_turn(measure: Callable[[Installation], float], *, rounds: int = 3, **settings: Any) -> Paired:
    """Measures the release and today's code alternately, each time in an empty installation."""
    paired = Paired(current=[], released=[])
    for _round in range(rounds):
        with empty_installation(released=True, **settings) as site:
            paired.released.append(measure(site))
        with empty_installation(released=False, **settings) as site:
            paired.current.append(measure(site))
    return paired

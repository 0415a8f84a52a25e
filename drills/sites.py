"""Installations for a drill, and what it asks of their API."""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Any, TypeVar

import httpx2

from drills.postgresql import PostgreSQL
from drills.promises import RESUME_SECONDS
from tests.support.installation import Installation

MODEL = "gpt-drill"
JSON = {"Content-Type": "application/json"}
Found = TypeVar("Found")


@contextmanager
def installation(home: Path, database: PostgreSQL | None = None, **settings: Any) -> Iterator[Installation]:
    home.mkdir()
    with Installation(home, **settings) as site:
        if database:
            site.environment["DATABASE_URL"] = database.url
        yield site


def client(site: Installation) -> httpx2.Client:
    """Returns the admin's client, for requests whose status a drill wants to see."""
    headers = {"Authorization": f"Bearer {site.token}"}
    return httpx2.Client(base_url=site.url, headers=headers, timeout=120, trust_env=False)


def logs(site: Installation) -> str:
    return "".join(path.read_text() for path in site.home.glob("*.log"))


def new_set(site: Installation, name: str, cases: int) -> str:
    """Returns the path of a new set, in which each case passes only with an answer to its own question."""
    evalset = site.post("evalsets/", {"name": name})
    path = f"evalsets/{evalset['id']}/"
    lines = []
    for number in range(cases):
        question = f"{name} {number}?"
        lines.append(json.dumps({"input": question, "__expected": f"contains: to {question}"}))
    imported = site.upload(f"{path}import/", "cases.jsonl", "\n".join(lines))
    assert imported["created"] == cases
    return path


def start_run(site: Installation, evalset: str, model: str = MODEL, **choices: Any) -> dict[str, Any]:
    return site.post(f"{evalset}runs/", {"model": model, "system_prompt": "Answer.", **choices})


def read(site: Installation, path: str) -> dict[str, Any]:
    """Returns what the API has at a path, or an empty dict while the server cannot say."""
    try:
        return site.get(path)
    except (OSError, HTTPException, AssertionError):
        return {}


def run_now(site: Installation, run: dict[str, Any]) -> dict[str, Any]:
    return read(site, f"runs/{run['id']}/")


def has_ended(site: Installation, run: dict[str, Any]) -> bool:
    return run_now(site, run).get("status") in ("done", "error")


def every_row(site: Installation, path: str) -> list[dict[str, Any]]:
    rows = []
    for number in itertools.count(1):
        page = site.get(f"{path}?page_size=500&page={number}")
        rows += page["results"]
        if not page["next"]:
            break
    return rows


def within(seconds: float, check: Callable[[], Found]) -> Found:
    """Repeats a check for up to so many seconds, and returns its first true result, or else its last."""
    deadline = time.monotonic() + seconds
    while True:
        found = check()
        if found or time.monotonic() >= deadline:
            return found
        time.sleep(0.25)


def seconds_until(check: Callable[[], object]) -> float | None:
    """Returns how long it took a check to come true, or None if it was still false after a minute."""
    began = time.monotonic()
    if within(2 * RESUME_SECONDS, check):
        return time.monotonic() - began
    return None

"""Measures `evalplatform eval` as a CI job runs it, in turn with the last release."""

import json
import os
import subprocess
import time
from collections.abc import Iterator

from benchmarks.baseline import Paired, empty_installation, in_turn
from benchmarks.eval_sets import AT_ONCE, MODEL, PROMPT, case_file
from benchmarks.measuring import Figure, WorkCost
from tests.support.installation import COMMAND, Installation

ROUNDS = 3
MAX_MEMORY_MB = 200


def run_eval(site: Installation, provider_url: str, count: int, *options: str) -> WorkCost:
    """Runs the command, and returns the whole process's time and peak memory."""
    (site.home / "cases.jsonl").write_text(case_file(count))
    (site.home / "prompt.txt").write_text(PROMPT)
    arguments = ["eval", "cases.jsonl", "--prompt", "prompt.txt", "--model", MODEL, "--json", "out.json"]
    arguments += ["--base-url", provider_url, "--concurrency", str(AT_ONCE), *options]
    began = time.monotonic()
    process = subprocess.Popen(
        [COMMAND, *arguments],
        cwd=site.home,
        env=site.environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    # Only `wait4` tells of one process's memory. `Popen` must then be told that the process has ended.
    _pid, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    process.returncode = status
    assert status == 0
    report = json.loads((site.home / "out.json").read_text())
    assert report["passed"] == count
    assert not report.get("unscored")
    assert not report.get("judge_errors")
    return WorkCost(seconds=seconds, memory_mb=usage.ru_maxrss * 1024 / 1e6)


def fresh_and_warm(provider_url: str) -> Iterator[Figure]:
    """Each installation runs the file twice. The first run finds an empty data directory."""
    fresh = Paired(current=[], released=[])
    warm = Paired(current=[], released=[])
    peaks_mb = []
    for _round in range(ROUNDS):
        with empty_installation(released=True) as site:
            for times in (fresh, warm):
                times.released.append(run_eval(site, provider_url, 1000).seconds)
        with empty_installation(released=False) as site:
            for times in (fresh, warm):
                cost = run_eval(site, provider_url, 1000)
                times.current.append(cost.seconds)
                peaks_mb.append(cost.memory_mb)
    what = "eval, 1,000 cases"
    yield Figure(
        f"{what}, fresh data directory, against the release", fresh.ratio, 0.7, "x", fresh.detail("s")
    )
    yield Figure(f"{what}, warm, against the release", warm.ratio, 0.9, "x", warm.detail("s"))
    yield Figure(f"{what}, peak memory", max(peaks_mb), MAX_MEMORY_MB, "MB")


def judged(provider_url: str) -> Figure:
    def seconds(site: Installation) -> float:
        return run_eval(site, provider_url, 1000, "--judge", "judge-200ms").seconds

    times = in_turn(seconds, rounds=1)
    what = "eval, 1,000 cases with a judge, fresh, against the release"
    return Figure(what, times.ratio, 1, "x", times.detail("s"))


def large_file(provider_url: str) -> Iterator[Figure]:
    with empty_installation(released=False) as site:
        cost = run_eval(site, provider_url, 10_000)
    yield Figure("eval, 10,000 cases", cost.seconds, 60, "s")
    yield Figure("eval, 10,000 cases, peak memory", cost.memory_mb, MAX_MEMORY_MB, "MB")


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    # The command needs no server, and an idle one would still take a share of the processor.
    site.server.stop()
    yield from fresh_and_warm(provider_url)
    yield judged(provider_url)
    yield from large_file(provider_url)

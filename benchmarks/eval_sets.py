import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.conversations import Writer
from benchmarks.measuring import Figure, admin_page, cost, tail_ms
from tests.support.installation import COMMAND, Installation

MODEL, CALL_SECONDS, AT_ONCE = "cases-200ms", 0.2, 50
PROMPT = "Answer in a few words."


def case_file(count: int, *, wrong_every: int = 0) -> str:
    writer = Writer(count)
    expected = ("other" if wrong_every and number % wrong_every == 0 else "word" for number in range(count))
    rows = ({"input": writer.text(30), "__expected": f"contains: {word}"} for word in expected)
    return "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)


def new_set(site: Installation, count: int, **options: int) -> str:
    path = f"evalsets/{site.post('evalsets/', {'name': str(count)})['id']}/"
    assert site.upload(f"{path}import/", "cases.jsonl", case_file(count, **options))["created"] == count
    return path


def run_to_the_end(site: Installation, path: str, model: str = MODEL) -> dict[str, Any]:
    run = site.post(f"{path}runs/", {"model": model, "system_prompt": PROMPT})
    while run["status"] in ("pending", "running"):
        time.sleep(0.02 if run["done"] > run["total"] - 2 * AT_ONCE else 0.2)
        run = site.get(f"runs/{run['id']}/")
    assert run["passed"] + run["failed"] == run["total"], run
    return run


def served_run(site: Installation, path: str, count: int, rounds: int) -> Figure:
    before = site.get("usage/summary/")["calls"]
    costs = [cost(site, lambda: run_to_the_end(site, path)) for _ in range(rounds)]
    assert site.get("usage/summary/")["calls"] == before + rounds * count
    ratios = [seconds / (count * CALL_SECONDS / AT_ONCE) for seconds, _memory in costs]
    detail = ", ".join(f"{seconds:.2f} s and +{memory:.0f} MB" for seconds, memory in costs)
    return Figure(f"{count:,} cases on a running server, against the limit", max(ratios), 1.25, "x", detail)


def command(site: Installation, provider_url: str, folder: Path, count: int) -> tuple[float, float]:
    """The whole process's seconds and peak MB."""
    (folder / "cases.jsonl").write_text(case_file(count))
    (folder / "prompt.txt").write_text(PROMPT)
    arguments = ["eval", "cases.jsonl", "--prompt", "prompt.txt", "--model", MODEL, "--json", "out.json"]
    arguments += ["--base-url", provider_url, "--concurrency", str(AT_ONCE)]
    began = time.monotonic()
    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([COMMAND, *arguments], cwd=folder, env=site.environment, **quiet)
    _pid, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.monotonic() - began, status
    assert status == 0
    assert json.loads((folder / "out.json").read_text())["passed"] == count
    return seconds, usage.ru_maxrss * 1024 / 1e6


def commands(provider_url: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as home, Installation(home) as site:
        runs = [
            ("1,000 cases, fresh data directory", 1000, 8),
            ("1,000 cases", 1000, 6),
            ("10,000 cases", 10_000, 60),
        ]
        for what, count, limit in runs:
            seconds, memory = command(site, provider_url, Path(home), count)
            yield Figure(f"evalplatform eval, {what}", seconds, limit, "s")
            yield Figure(f"evalplatform eval, {what}, peak memory", memory, 200, "MB")


def board(site: Installation, page: Any) -> Iterator[Figure]:
    path = new_set(site, 5000, wrong_every=10)
    run_to_the_end(site, path, "quick-1ms")
    url, times = run_to_the_end(site, path, "quick-1ms")["url"], []
    for _ in range(5):
        began = time.monotonic()
        page.goto(site.url + url, wait_until="commit")
        page.locator("[data-case]").first.wait_for()
        times.append(time.monotonic() - began)
    yield Figure("a board of 5,000 rows with a baseline is drawn, worst of 5", max(times), 1, "s")
    frames = page.evaluate(
        """() => new Promise((done) => {
          let [frames, began] = [0, performance.now()];
          (function step() {
            scrollBy(0, 120);
            const seconds = (performance.now() - began) / 1000;
            seconds < 4 ? (frames++, requestAnimationFrame(step)) : done(frames / seconds);
          })();
        })"""
    )
    assert page.evaluate("scrollY") > 10_000
    yield Figure("frames a second while it scrolls", frames, 50, "", is_minimum=True)


def similar(site: Installation, path: str) -> Figure:
    times, writer = [], Writer(10_000)
    for _ in range(30):
        wording, began = writer.text(30), time.monotonic()
        assert site.post(f"{path}cases/", {"input": wording + " again"})["similar"]
        times.append(time.monotonic() - began)
    return tail_ms("adding a case, with its similar ones among 10,000", times, 200)


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    site.add_models(provider_url, MODEL, "quick-1ms", max_concurrency=AT_ONCE)
    yield served_run(site, new_set(site, 1000), 1000, rounds=3)
    yield served_run(site, large := new_set(site, 10_000), 10_000, rounds=1)
    yield similar(site, large)
    yield from commands(provider_url)
    with admin_page(site) as page:
        yield from board(site, page)

"""Measures eval runs on a server, the board, and the search for similar cases."""

import json
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.conversations import TrafficWriter
from benchmarks.measuring import Figure, admin_page, cost, tail_ms
from tests.support.installation import Installation

MODEL = "cases-200ms"
CALL_SECONDS = 0.2
AT_ONCE = 50
PROMPT = "Answer in a few words."
SCROLL_AND_COUNT_FRAMES = """() => new Promise((done) => {
  let frames = 0;
  const began = performance.now();
  (function step() {
    scrollBy(0, 120);
    const seconds = (performance.now() - began) / 1000;
    if (seconds >= 4) return done(frames / seconds);
    frames++;
    requestAnimationFrame(step);
  })();
})"""


def case_file(count: int, *, wrong_every: int = 0) -> str:
    """Returns cases as JSON lines. The mock's answer fails every `wrong_every`th of them."""
    writer = TrafficWriter(count)
    lines = []
    for number in range(count):
        is_failing = wrong_every and number % wrong_every == 0
        expected = "other" if is_failing else "word"
        row = {"input": writer.text(30), "__expected": f"contains: {expected}"}
        lines.append(json.dumps(row, ensure_ascii=False))
    return "\n".join(lines)


def new_set(site: Installation, count: int, *, wrong_every: int = 0) -> str:
    """Returns the path of a new set of so many cases."""
    evalset = site.post("evalsets/", {"name": str(count)})
    path = f"evalsets/{evalset['id']}/"
    imported = site.upload(f"{path}import/", "cases.jsonl", case_file(count, wrong_every=wrong_every))
    assert imported["created"] == count
    return path


def run_to_the_end(site: Installation, path: str, model: str = MODEL) -> dict[str, Any]:
    run = site.post(f"{path}runs/", {"model": model, "system_prompt": PROMPT})
    while run["status"] in ("pending", "running"):
        # Polling takes the server's time, so it is frequent only where it decides the measurement.
        is_nearly_done = run["done"] > run["total"] - 2 * AT_ONCE
        time.sleep(0.02 if is_nearly_done else 0.2)
        run = site.get(f"runs/{run['id']}/")
    assert run["passed"] + run["failed"] == run["total"], run
    return run


def served_run(site: Installation, path: str, count: int, rounds: int) -> Figure:
    before = site.get("usage/summary/")["calls"]
    costs = [cost(site, lambda: run_to_the_end(site, path)) for _ in range(rounds)]
    assert site.get("usage/summary/")["calls"] == before + rounds * count
    fastest_possible = count * CALL_SECONDS / AT_ONCE
    ratio = max(run_cost.seconds for run_cost in costs) / fastest_possible
    detail = ", ".join(f"{run_cost.seconds:.2f} s and +{run_cost.memory_mb:.0f} MB" for run_cost in costs)
    return Figure(f"{count:,} cases on a running server, against the limit", ratio, 1.25, "x", detail)


def board(site: Installation, page: Any) -> Iterator[Figure]:
    path = new_set(site, 5000, wrong_every=10)
    # The first run is the second one's baseline.
    run_to_the_end(site, path, "quick-1ms")
    url = run_to_the_end(site, path, "quick-1ms")["url"]
    times = []
    for _ in range(5):
        began = time.monotonic()
        page.goto(site.url + url, wait_until="commit")
        page.locator("[data-case]").first.wait_for()
        times.append(time.monotonic() - began)
    yield Figure("a board of 5,000 rows with a baseline is drawn, worst of 5", max(times), 1, "s")
    frames = page.evaluate(SCROLL_AND_COUNT_FRAMES)
    assert page.evaluate("scrollY") > 10_000
    yield Figure("frames a second while it scrolls", frames, 50, "", is_minimum=True)


def similar(site: Installation, path: str) -> Figure:
    # The seed is that of the large set's cases, so each new case has a near twin.
    writer = TrafficWriter(10_000)
    times = []
    for _ in range(30):
        wording = writer.text(30)
        began = time.monotonic()
        assert site.post(f"{path}cases/", {"input": wording + " again"})["similar"]
        times.append(time.monotonic() - began)
    return tail_ms("adding a case, with its similar ones among 10,000", times, 200)


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    site.add_models(provider_url, MODEL, "quick-1ms", max_concurrency=AT_ONCE)
    yield served_run(site, new_set(site, 1000), 1000, rounds=3)
    large_set = new_set(site, 10_000)
    yield served_run(site, large_set, 10_000, rounds=1)
    yield similar(site, large_set)
    with admin_page(site) as page:
        yield from board(site, page)

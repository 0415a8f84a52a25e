import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import httpx2
import psycopg

from benchmarks.conversations import conversation, small_traces
from benchmarks.measuring import Figure, admin_page, cost
from tests.support.installation import Installation

EXCHANGES, TENFOLD_EXCHANGES = 20, 69


def export(site: Installation, bodies: Iterable[bytes]) -> None:
    headers = {"Authorization": f"Bearer {site.token}", "Content-Type": "application/x-protobuf"}
    with httpx2.Client(headers=headers, timeout=120) as client:
        for body in bodies:
            client.post(f"{site.url}/v1/traces", content=body).raise_for_status()


def named(site: Installation, name: str) -> dict[str, Any]:
    return site.get(f"trajectories/?external_id={name}")["results"][0]


def stored_bytes(site: Installation) -> int:
    if "DATABASE_URL" in os.environ:
        with psycopg.connect(site.environment["DATABASE_URL"], autocommit=True) as server:
            server.execute("VACUUM")
            tables = "FROM pg_class WHERE relkind = 'r' AND relname LIKE 'trajectories%'"
            return int(server.execute(f"SELECT sum(pg_total_relation_size(oid)) {tables}").fetchall()[0][0])
    (file,) = site.home.glob("*.sqlite3")
    with closing(sqlite3.connect(file, timeout=20)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (pages,), (free,), (size,) = (
            database.execute(f"PRAGMA {name}").fetchone()
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


def opening_bytes(site: Installation, pk: int, turn: int) -> int:
    paths = ["", f"turns/{turn}/", f"turns/{turn}/diff/"]
    return sum(len(site.open("GET", f"trajectories/{pk}/{path}").read()) for path in paths)


def taking_in(site: Installation, name: str, exchanges: int, seed: int) -> tuple[int, float, float]:
    """The bytes sent, and the cost of storing them and then opening the last turn."""
    bodies = list(conversation(name, exchanges, seed=seed))

    def work() -> None:
        export(site, bodies)
        opening_bytes(site, named(site, name)["id"], 2 * exchanges)

    return sum(map(len, bodies)), *cost(site, work)


def span_rate(site: Installation, traces: int, seed: int) -> Figure:
    bodies, before = list(small_traces(traces, seed=seed)), site.get("trajectories/")["count"]
    began = time.monotonic()
    export(site, bodies)
    assert site.get("trajectories/?has_turns=true")["count"] == before + traces
    rate = 4 * traces / (time.monotonic() - began)
    return Figure(f"small spans a second, {4 * traces:,} in all", rate, 1500, "", is_minimum=True)


def seconds_to_timeline(site: Installation, page: Any, url: str) -> float:
    with page.context.browser.new_context(storage_state=page.context.storage_state()) as context:
        tab = context.new_page()
        # The moment is taken in the page, so that the driver's own polling is not counted.
        tab.add_init_script(
            """new MutationObserver(() => {
              if (!window.drawn && document.querySelector('.ep-timeline a'))
                requestAnimationFrame(() => setTimeout(() => (window.drawn ??= performance.now())));
            }).observe(document, { childList: true, subtree: true })"""
        )
        # A user's browser has finished starting.
        tab.wait_for_timeout(500)
        tab.goto(site.url + url)
        return tab.wait_for_function("() => window.drawn").json_value() / 1000


def clicks_to_the_failure(site: Installation, page: Any) -> int:
    page.goto(f"{site.url}/admin/trajectories/trajectory/")
    page.add_init_script("addEventListener('click', () => sessionStorage.clicks += '.', true)")
    page.evaluate("sessionStorage.clicks = ''")
    page.reload()
    page.get_by_role("link", name="usual", exact=True).click()
    page.locator("#deeds [data-tool]", has_text="the order is closed").wait_for()
    page.locator("#panel [data-change]").first.wait_for()
    return page.evaluate("sessionStorage.clicks.length")


def heap_growth(site: Installation, page: Any) -> Figure:
    export(site, conversation("long", 100, seed=4, scale=0.3))
    page.goto(site.url + named(site, "long")["url"] + "turns/1/")
    tools, sizes = page.context.new_cdp_session(page), {}
    for number in range(1, 201):
        page.wait_for_function(f"() => document.getElementById('turn')?.dataset.number === '{number}'")
        if number in (20, 100, 200):
            tools.send("HeapProfiler.collectGarbage")
            sizes[number] = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
        page.keyboard.press("j")
    detail = ", ".join(f"{size:.2f} MB at turn {number}" for number, size in sizes.items())
    return Figure("browser heap at turn 200 against turn 100", sizes[200] / sizes[100], 1.1, "x", detail)


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    taking_in(site, "warm-up", 2, seed=9)
    before = stored_bytes(site)
    sent, seconds, memory = taking_in(site, "usual", EXCHANGES, seed=1)
    detail = f"{sent / 1e6:.2f} MB sent"
    yield Figure("bytes stored for each byte sent", (stored_bytes(site) - before) / sent, 0.15, "", detail)
    usual = named(site, "usual")
    most = max(opening_bytes(site, usual["id"], turn) for turn in range(1, usual["turn_count"] + 1))
    yield Figure("index, one turn and its diff, the largest turn", 100 * most / sent, 1, "%", f"{most} bytes")

    more, longer, more_memory = taking_in(site, "tenfold", TENFOLD_EXCHANGES, seed=2)
    detail = f"{more / sent:.1f} x the bytes: {seconds:.2f} s and +{memory:.0f} MB, "
    detail += f"then {longer:.2f} s and +{more_memory:.0f} MB"
    yield Figure("time to store and open ten times the bytes", longer / seconds, 11, "x", detail)

    with admin_page(site) as page:
        for name in ("usual", "tenfold"):
            times = [seconds_to_timeline(site, page, named(site, name)["url"]) for _ in range(5)]
            detail = ", ".join(f"{one:.2f}" for one in times)
            yield Figure(
                f"link to a timeline, empty cache, worst of 5 ({name})", max(times), 0.6, "s", detail
            )
        yield Figure("clicks from the list to the failed call", clicks_to_the_failure(site, page), 3, "")
        yield heap_growth(site, page)

    yield span_rate(site, 2_560, seed=5)
    yield span_rate(site, 25_600, seed=6)

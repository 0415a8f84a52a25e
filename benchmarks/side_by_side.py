import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import Figure, admin_page, tail_ms
from benchmarks.server import memory_mb
from tests.support.installation import Installation

CALL_SECONDS = 4
# Notes, for each column, how long after its provider's last word the page drew it as done.
WATCH = """
window.delays = {};
new MutationObserver(() => {
  for (const column of document.querySelectorAll("article[data-status=done]"))
    delays[column.dataset.model] ??= Date.now() / 1000 - column.textContent.match(/due:([0-9.]+)/)[1];
}).observe(document, { subtree: true, childList: true, attributes: true });
"""


def submit(site: Installation, models: list[str]) -> int:
    return site.post("sessions/", {"question": "Why is the sky blue?", "models": models})["id"]


def await_all(site: Installation) -> None:
    while any(row["status"] != "done" for row in site.get("sessions/?page_size=8")["results"]):
        time.sleep(0.05)


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    quick, slow = ([f"m{number}-{ms}ms" for number in range(5)] for ms in (10, CALL_SECONDS * 1000))
    staggered = [f"page-{ms}ms" for ms in range(1500, 2500, 200)]
    site.add_models(provider_url, *quick, *slow, *staggered)

    rounds = []
    for _ in range(3):
        began = time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: submit(site, slow), range(8)))
        time.sleep(CALL_SECONDS - 0.5)
        await_all(site)
        rounds.append((time.monotonic() - began) / CALL_SECONDS)
    detail = ", ".join(f"{ratio:.2f}" for ratio in rounds)
    yield Figure("8 sessions x 5 models, against one call, worst of 3", max(rounds), 1.25, "x", detail)

    submits = []
    for _ in range(40):
        began = time.monotonic()
        submit(site, quick)
        submits.append(time.monotonic() - began)
        time.sleep(0.1)
    await_all(site)
    yield tail_ms("submit", submits, 100)

    delays = []
    with admin_page(site) as page:
        page.add_init_script(WATCH)
        for _ in range(6):
            page.goto(f"{site.url}/admin/eval_sessions/session/{submit(site, staggered)}/change/")
            page.wait_for_function("Object.keys(delays).length === 5", polling=500)
            delays += page.evaluate("Object.values(delays)")
    yield tail_ms("provider's last word to the column drawn as done", delays, 250)
    yield Figure("memory at rest after all this (PSS)", memory_mb(site.server), 500, "MB")

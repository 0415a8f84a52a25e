import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import Figure, tail_ms
from evalplatform.core.percentiles import nearest_rank
from tests.support.installation import Installation

USERS = 20


def new_lab(site: Installation, model: str, token: str | None = None) -> str:
    fields = {
        "name": "bench",
        "model": model,
        "user_prompt": "Explain {topic}.",
        "variables": {"topic": "rain"},
    }
    return f"labs/{site.request('POST', 'labs/', fields, token)['id']}/runs/"


def timed_run(site: Installation, path: str, token: str | None = None) -> float:
    """Streamed, as the page runs it: from sending the request to the end of the stored run."""
    began = time.monotonic()
    with site.open("POST", f"{path}?stream=true", {}, token) as response:
        assert b'"error": null' in response.read()
    return time.monotonic() - began


def added_times(site: Installation, path: str) -> list[float]:
    """What each run takes beyond the 200 ms that the provider takes."""
    return sorted(timed_run(site, path) - 0.2 for _ in range(60))


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    site.add_models(provider_url, "lab-200ms", "lab-1000ms")
    site.add_models(provider_url, "bulk-a-1000ms", "bulk-b-1000ms")
    # A budget that is never reached, so that reserving is part of what is measured.
    site.post("budgets/", {"limit": "1000000", "period": "month"})
    path = new_lab(site, "lab-200ms")
    timed_run(site, path), timed_run(site, new_lab(site, "lab-1000ms"))
    quiet = added_times(site, path)
    yield tail_ms("time that the Lab adds to a call", quiet, 50)

    tokens = []
    for number in range(USERS):
        site.post("users/", {"username": f"user{number}", "role": "operator"})
        tokens.append(site.post("tokens/", {"user": f"user{number}"})["token"])
    paths = [new_lab(site, "lab-1000ms", token) for token in tokens]
    rounds = []
    for _ in range(3):
        began = time.monotonic()
        with ThreadPoolExecutor(USERS) as pool:
            list(pool.map(timed_run, [site] * USERS, paths, tokens))
        rounds.append(time.monotonic() - began)
    detail = ", ".join(f"{seconds:.2f}" for seconds in rounds)
    yield Figure("20 users at once, each call 1 s, worst of 3", max(rounds), 1.5, "s", detail)

    questions = "question\n" + "Why?\n" * 1000
    batch = site.upload("batches/", "q.csv", questions, models=["bulk-a-1000ms", "bulk-b-1000ms"])["id"]
    site.post(f"batches/{batch}/start/")
    time.sleep(3)
    busy = added_times(site, path)
    assert site.get(f"batches/{batch}/")["status"] == "running"
    ms = [[round(seconds * 1000) for seconds in times] for times in (busy, quiet)]
    median, tail = (
        (nearest_rank(ms[0], share) or 0) - (nearest_rank(ms[1], share) or 0) for share in (0.5, 0.95)
    )
    yield Figure(
        "a run slower by, while a batch fills another provider, 95th", tail, 100, "ms", f"median {median}"
    )

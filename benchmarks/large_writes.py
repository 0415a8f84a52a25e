"""Measures what others feel of each large write at its limit, and the memory that a large export takes."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.lab import new_lab, timed_run
from benchmarks.measuring import Figure, cost
from drills.fetch_probe import LIMIT_MS, fetching, publish_probed_prompt
from tests.support.installation import Installation

# These are the limits that docs/limits.md states.
MAX_LABELS = 500_000
MAX_CASES = 50_000
MAX_ATTEMPTS = 200_000
VOTES = 200_000
QUESTIONS = 1000

ANNOTATORS = 5
SLOW_MODELS = [f"slow-{letter}-60000ms" for letter in "abcdefgh"]
PAUSE_BETWEEN_RUNS_SECONDS = 0.05


def case_file() -> str:
    """It has as many cases as a set may hold, and nearly as many bytes as a request may."""
    rows = [f"Order {number}: {'is it late? ' * 37},contains: word\n" for number in range(MAX_CASES)]
    return "input,__expected\n" + "".join(rows)


def label_file() -> str:
    header = ",".join(f"annotator{number}" for number in range(1, ANNOTATORS + 1))
    rows = [f"item-{number}{',pass' * ANNOTATORS}\n" for number in range(MAX_LABELS // ANNOTATORS)]
    return f"item,{header}\n" + "".join(rows)


def vote_file() -> str:
    rows = [f"{number},a{number % 7},b{number % 5},model_a,ann\n" for number in range(VOTES)]
    return "question_id,model_a,model_b,winner,judge\n" + "".join(rows)


class Bystander:
    """Runs a Lab again and again while a write is being made, and keeps a figure for each write."""

    def __init__(self, site: Installation) -> None:
        self._site = site
        self._lab_path = new_lab(site, "lab-1ms")
        timed_run(site, self._lab_path)
        self.figures: list[Figure] = []

    def beside(self, what: str, write: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Returns what the write does."""
        has_ended = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self._run_until, has_ended)
            began = time.monotonic()
            try:
                response = write(*arguments, **keywords)
            finally:
                has_ended.set()
            seconds = time.monotonic() - began
        times = running.result()
        detail = f"{len(times)} runs; the write took {seconds:.1f} s"
        self.figures.append(Figure(f"slowest Lab run beside {what}", max(times), 1, "s", detail))
        return response

    def _run_until(self, has_ended: threading.Event) -> list[float]:
        times = [timed_run(self._site, self._lab_path)]
        while not has_ended.wait(PAUSE_BETWEEN_RUNS_SECONDS):
            times.append(timed_run(self._site, self._lab_path))
        return times


def import_to_boards(site: Installation, bystander: Bystander) -> int:
    """Returns the id of the import of labels."""
    board = {"board": "large", "kind": "human"}
    labels = bystander.beside(
        "an import of 500,000 labels", site.upload, "labels/import/", "l.csv", label_file(), **board
    )
    assert labels["created"] == MAX_LABELS, labels
    votes = bystander.beside(
        "an import of 200,000 votes", site.upload, "votes/import/", "v.csv", vote_file(), **board
    )
    assert votes["created"] == VOTES, votes
    return labels["import_id"]


def import_cases(site: Installation, bystander: Bystander) -> str:
    """Returns the path of the new set."""
    path = f"evalsets/{site.post('evalsets/', {'name': 'large'})['id']}/"
    imported = bystander.beside(
        "an import of 50,000 cases", site.upload, f"{path}import/", "c.csv", case_file()
    )
    assert imported["created"] == MAX_CASES, imported
    return path


def change_cases(site: Installation, bystander: Bystander, path: str) -> None:
    for what, action, fields in [
        ("removing them", "remove", {}),
        ("putting them back", "accept", {}),
        ("moving them to another group", "move", {"to_group": "late"}),
    ]:
        changed = bystander.beside(what, site.post, f"{path}cases/{action}/", {"matching": {}, **fields})
        assert changed["changed"] == MAX_CASES


def start_work(site: Installation, bystander: Bystander) -> None:
    path = f"evalsets/{site.post('evalsets/', {'name': 'run'})['id']}/"
    site.upload(f"{path}import/", "c.csv", "input\n" + "".join(f"{number}?\n" for number in range(10_000)))
    choices = {"model": SLOW_MODELS[0], "repeats": MAX_ATTEMPTS // 10_000}
    run = bystander.beside("starting a run of 200,000 attempts", site.post, f"{path}runs/", choices)
    bystander.beside("cancelling it", site.post, f"runs/{run['id']}/cancel/")
    batch = site.upload("batches/", "q.csv", "question\n" + "Why?\n" * QUESTIONS, models=SLOW_MODELS)
    bystander.beside("starting a batch of 8,000 answers", site.post, f"batches/{batch['id']}/start/")


def export_memory(site: Installation, what: str, path: str) -> Figure:
    """The client stops reading for a while, and the server must not make up for it with memory."""
    sizes = []

    def download() -> None:
        with site.open("GET", path) as response:
            time.sleep(2)
            sizes.append(len(response.read()))

    measured = cost(site, download)
    detail = f"the file has {sizes[0] / 1e6:.0f} MB; {measured.seconds - 2:.1f} s"
    return Figure(f"memory to export {what} to a slow reader", measured.memory_mb, 15, "MB", detail)


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    site.add_models(provider_url, "lab-1ms")
    site.add_models(provider_url, *SLOW_MODELS)
    publish_probed_prompt(site)
    bystander = Bystander(site)
    with fetching(site) as fetches:
        import_id = import_to_boards(site, bystander)
        path = import_cases(site, bystander)
    yield Figure(
        "live prompts beside the imports, 99th percentile", fetches.p99_ms, LIMIT_MS, "ms", fetches.detail
    )
    assert not fetches.failures, fetches.detail

    # A new server has no spare memory left from the imports, in which an export could grow unseen.
    site.server.stop()
    site.server = site.serve()
    # This export has no rows. It loads the code and the caches that the first request of any kind needs.
    site.open("GET", "labels/export/?board=large&kind=model").close()
    yield export_memory(site, "500,000 labels", "labels/export/?board=large")
    yield export_memory(site, "50,000 cases", f"{path}export/?format=csv")

    bystander.beside("withdrawing the labels", site.post, f"board-imports/{import_id}/withdraw/")
    change_cases(site, bystander, path)
    bystander.beside("deleting their set", site.request, "DELETE", path)
    start_work(site, bystander)
    yield from bystander.figures

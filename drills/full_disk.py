"""Fills the disk that holds the database, the logs and the temporary files, and then makes room again."""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import httpx2

from drills import sites
from drills.background import repeating
from drills.disk import small_disk
from drills.exporter import Exporter
from drills.fetch_probe import PATHS, fetching, publish_probed_prompt
from drills.postgresql import private_postgresql
from drills.promises import RESUME_SECONDS, Promise, in_time
from drills.provider import RecordingProvider
from tests.support.installation import Installation, Process, is_gone

FULL_SECONDS = 15
CASES = 8


def drill(folder: Path, *, on_postgresql: bool) -> Iterator[Promise]:
    with ExitStack() as stack:
        disk = stack.enter_context(small_disk())
        home = disk.root / "home"
        stack.callback(_keep_logs, home, folder)
        database = stack.enter_context(private_postgresql(disk.root)) if on_postgresql else None
        site = stack.enter_context(sites.installation(home, database))
        site.environment["TMPDIR"] = str(disk.root)
        site.environment["EVALPLATFORM_LOG_LEVEL"] = "info"
        site.token = site.new_token("admin", "admin")
        apps_token = site.new_token("app", "service")
        server = site.serve()
        site.add_models(stack.enter_context(RecordingProvider()).url, sites.MODEL)
        publish_probed_prompt(site)
        evalset = sites.new_set(site, "Question", CASES)
        client = stack.enter_context(sites.client(site))
        exporter = Exporter(site)

        with repeating(exporter.send, pause=0.25):
            disk.fill()
            # The probe's token has never been used, so its first use falls on the full disk.
            with fetching(site, apps_token) as fetches:
                with repeating(disk.fill, pause=0.05):
                    yield _writes_are_refused(client)
                    yield _health_says_so(client)
                    yield _other_fetches_are_answered(client)
                    yield _web_is_restarted(site, server)
                    time.sleep(FULL_SECONDS)
                disk.make_room()
                yield _recovers(site, client)
            yield fetches.promise()
            yield _work_is_done(site, evalset)
        exporter.finish()
        yield exporter.loses_nothing()
        is_noted = sites.within(RESUME_SECONDS, lambda: _last_use_of(site, apps_token))
        yield Promise("the token's last use is written later", bool(is_noted), str(is_noted))


def _keep_logs(home: Path, folder: Path) -> None:
    for log in home.glob("*.log"):
        shutil.copy(log, folder)


def _write(client: httpx2.Client) -> httpx2.Response:
    """Stores 90 kB that cannot be compressed."""
    lab = {"name": secrets.token_hex(8), "model": sites.MODEL, "user_prompt": secrets.token_urlsafe(67_000)}
    return client.post("/api/v1/labs/", json=lab)


def _writes_are_refused(client: httpx2.Client) -> Promise:
    """A database's files have some room inside, so the first writes may still succeed."""
    sites.within(60, lambda: not _write(client).is_success)
    refused = _write(client)
    is_clear = "database_read_only" in refused.text and "json" in refused.headers["Content-Type"]
    is_kept = refused.status_code == 503 and is_clear and "Retry-After" in refused.headers
    return Promise("a write gets a 503 in JSON", is_kept, f"{refused.status_code} {refused.text[:100]}")


def _health_says_so(client: httpx2.Client) -> Promise:
    health = client.get("/healthz")
    status = health.json()["status"]
    is_kept = (health.status_code, status) == (200, "read_only")
    return Promise("health says that nothing can be written", is_kept, f"{health.status_code} {status}")


def _other_fetches_are_answered(client: httpx2.Client) -> Promise:
    etag = client.get(PATHS[0]).headers.get("ETag", "")
    statuses = [
        client.get(PATHS[0], headers={"If-None-Match": etag}).status_code,
        client.get("/api/v1/prompts/nothing/live/").status_code,
        client.get("/api/public/v2/prompts/nothing").status_code,
    ]
    return Promise("unchanged and unknown prompts are answered", statuses == [304, 404, 404], str(statuses))


def _web_is_restarted(site: Installation, server: Process) -> Promise:
    web = server.child("web")
    web.kill()
    seconds = sites.seconds_until(lambda: is_gone(web) and sites.read(site, "models/"))
    return in_time("a killed web process reads again", seconds)


def _recovers(site: Installation, client: httpx2.Client) -> Promise:
    def is_well() -> bool:
        return sites.read(site, "/healthz").get("status") == "ok" and _write(client).is_success

    return in_time("with room, all is well again", sites.seconds_until(is_well))


def _work_is_done(site: Installation, evalset: str) -> Promise:
    run = sites.start_run(site, evalset)
    sites.within(RESUME_SECONDS, lambda: sites.has_ended(site, run))
    passed = sites.run_now(site, run)["passed"]
    return Promise("the workers run cases again", passed == CASES, f"{passed} of {CASES} passed")


def _last_use_of(site: Installation, token: str) -> str | None:
    (listed,) = [row for row in site.get("tokens/")["results"] if token.startswith(row["prefix"])]
    return listed["last_used_at"]

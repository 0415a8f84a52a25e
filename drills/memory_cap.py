"""Sends the largest requests to a server whose memory is capped, and then hangs its web process."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from drills import sites
from drills.fetch_probe import fetching, publish_probed_prompt
from drills.large_requests import EXPORT_MB, MB, export_all_at_once, large_export, upload_200_mb
from drills.postgresql import private_postgresql
from drills.promises import RESUME_SECONDS, CannotRun, Promise, in_time
from tests.support.installation import Installation, Process, is_gone
from tests.support.raw_http import answer_on, begun_post

EXPORTS = 4
# Each process may take this much more than it has at rest.
WEB_ROOM_MB = 600
FRONT_ROOM_MB = 200
TOO_LITTLE_ROOM_MB = 100


def drill(folder: Path, *, on_postgresql: bool) -> Iterator[Promise]:
    if not hasattr(psutil, "RLIMIT_DATA"):
        raise CannotRun("It limits the memory of running processes, which needs Linux.")
    with ExitStack() as stack:
        database = stack.enter_context(private_postgresql()) if on_postgresql else None
        site = stack.enter_context(sites.installation(folder / "home", database))
        site.token = site.new_token("admin", "admin")
        server = site.serve()
        publish_probed_prompt(site)
        exports = [large_export() for _ in range(EXPORTS)]
        _cap(server.child("front"), FRONT_ROOM_MB)
        web = server.child("web")
        _cap(web, WEB_ROOM_MB)

        with fetching(site) as fetches:
            statuses = [upload_200_mb(site, token) for token in (site.token, "wrong")]
            yield Promise("an upload of 200 MB is refused", statuses == [413, 413], str(statuses))
            yield _large_exports_are_stored(site, exports)
            yield Promise("the web process lives through them", not is_gone(web), _peak_memory(web))
            yield _stalled_upload_is_ended(site)
        yield fetches.promise("live prompts are served beside large requests")

        with fetching(site) as fetches:
            yield from _out_of_memory(site, web)
            yield _hung_process_is_replaced(site, server)
        yield fetches.promise("live prompts are served while it hangs")


def _cap(process: psutil.Process, room_mb: int) -> None:
    """Past this limit an allocation fails, and the process lives on. A cgroup would only kill it."""
    limit = process.memory_info().data + room_mb * MB
    process.rlimit(psutil.RLIMIT_DATA, (limit, psutil.RLIM_INFINITY))


def _peak_memory(process: psutil.Process) -> str:
    with suppress(OSError):
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return f"at most {int(line.split()[1]) // 1024} MB"
    return "it has gone"


def _large_exports_are_stored(site: Installation, exports: list[bytes]) -> Promise:
    statuses = export_all_at_once(site, exports)

    def stored_spans() -> int:
        return sum(row["span_count"] for row in sites.every_row(site, "trajectories/"))

    is_whole = sites.within(RESUME_SECONDS, lambda: stored_spans() == EXPORTS * EXPORT_MB)
    is_kept = is_whole and statuses.keys() == {200, 503} and statuses[200] == EXPORTS
    detail = f"{stored_spans()} spans; statuses {dict(statuses)}"
    return Promise(f"{EXPORTS} exports of {EXPORT_MB} MB are stored in turn", is_kept, detail)


def _stalled_upload_is_ended(site: Installation) -> Promise:
    headers = {"Authorization": f"Bearer {site.token}", "Content-Length": 64 * MB, **sites.JSON}
    with begun_post(site, "/v1/traces", headers) as connection:
        connection.sendall(bytes(63 * MB))
        began = time.monotonic()
        site.post("evalsets/", {"name": "A small request passes"})
        status = answer_on(connection).status
    detail = f"{status} after {time.monotonic() - began:.0f} s"
    return Promise("a stalled upload is ended", status == 408, detail)


def _out_of_memory(site: Installation, web: psutil.Process) -> Iterator[Promise]:
    _cap(web, TOO_LITTLE_ROOM_MB)
    with sites.client(site) as client:
        response = client.post("/v1/traces", content=large_export(), headers=sites.JSON)
    is_kept = response.status_code == 503
    yield Promise("out of memory, an exporter is told to try again", is_kept, f"{response.status_code}")
    yield in_time("and the API answers", sites.seconds_until(lambda: sites.read(site, "models/")))


def _hung_process_is_replaced(site: Installation, server: Process) -> Promise:
    web = server.child("web")
    web.send_signal(signal.SIGSTOP)
    try:
        seconds = sites.seconds_until(lambda: is_gone(web) and sites.read(site, "models/"))
    finally:
        with suppress(psutil.NoSuchProcess):
            web.send_signal(signal.SIGCONT)
    return in_time("a hung web process is replaced", seconds)

import asyncio
import functools
import signal

from evalplatform.jobs.runner import Runner

CLAIM_SECONDS = 600


@functools.cache
def _event_loop() -> asyncio.Runner:
    """One loop for a worker's whole life, so that its HTTP connections outlive each task."""
    return asyncio.Runner()


def run_lane(lane: str) -> None:
    """The one django-q2 task. It carries no work of its own, so it is safe to run twice."""
    try:
        _event_loop().run(_run_until_terminated(lane))
    except asyncio.CancelledError:
        signal.raise_signal(signal.SIGTERM)


async def _run_until_terminated(lane: str) -> None:
    loop = asyncio.get_running_loop()
    running = asyncio.create_task(Runner(lane, claim_seconds=CLAIM_SECONDS).run())
    loop.add_signal_handler(signal.SIGTERM, running.cancel)
    try:
        await running
    finally:
        loop.remove_signal_handler(signal.SIGTERM)

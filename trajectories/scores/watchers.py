"""Tells the packages above that a trajectory's scores have changed."""

from collections.abc import Callable, Collection
from itertools import chain

from evalplatform.scoring.models import Score
from trajectories.scores.selectors import trajectory_ids_of

score_watchers: list[Callable[[set[int]], None]] = []
"""Each is given trajectories' ids, in the transaction that changed their scores. It must be quick."""


def announce_scores(scores: Collection[Score]) -> None:
    """Call this in the transaction that adds these scores, cancels them or changes their verdict."""
    trajectory_ids = set(chain.from_iterable(trajectory_ids_of(scores)))
    if trajectory_ids:
        for watcher in score_watchers:
            watcher(trajectory_ids)

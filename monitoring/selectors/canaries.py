"""Counts the scores and problems of a prompt's version, for the canary's table."""

from collections import Counter
from datetime import datetime

from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.scoring.statistics.intervals import wilson_interval
from monitoring.counting.following import catch_up_for_reader
from monitoring.models import CountedConversation, Occurrence, Problem, ProblemStatus
from prompts.registry import VersionOutcomes, VersionProblem, VersionScore
from trajectories.deployments import PRODUCTION
from trajectories.models import Facet
from trajectories.prompt_traffic import MAX_TRAJECTORIES
from trajectories.storage.summarising import prompt_facet

MAX_PROBLEMS = 100


def version_outcomes(name: str, version: int, since: datetime) -> VersionOutcomes:
    catch_up_for_reader()
    facets = Facet.objects.filter(kind="prompt_version", value=prompt_facet(name, str(version)))
    conversations = CountedConversation.objects.filter(
        pk__in=facets.values("trajectory"), environment=PRODUCTION, ended_at__gte=since
    )
    verdicts = dict(conversations.order_by("-ended_at").values_list("pk", "scores")[:MAX_TRAJECTORIES])
    return VersionOutcomes(
        conversations=len(verdicts),
        scores=_scores(list(verdicts.values())),
        problems=_problems(list(verdicts), f"{name}@{version}", since),
    )


def _scores(verdicts: list[dict[str, bool | None]]) -> list[VersionScore]:
    decided: Counter[str] = Counter()
    negative: Counter[str] = Counter()
    for of_conversation in verdicts:
        for name, is_negative in of_conversation.items():
            if is_negative is not None:
                decided[name] += 1
                negative[name] += is_negative
    scores = []
    for name, count in sorted(decided.items()):
        low, high = wilson_interval(negative[name], count) or (0, 1)
        scores.append(VersionScore(name=name, negative=negative[name], decided=count, low=low, high=high))
    return scores


def _problems(conversation_ids: list[int], prompt_version: str, since: datetime) -> list[VersionProblem]:
    """Returns the commonest that occurred in turns of this version, and are not ignored."""
    occurrences = Occurrence.objects.filter(prompt_version=prompt_version, at__gte=since)
    occurrences = occurrences.exclude(problem__status=ProblemStatus.IGNORED).distinct()
    pairs = rows_among(occurrences, "trajectory_id", conversation_ids, "problem", "trajectory_id")
    commonest = dict(Counter(problem_id for problem_id, _conversation in pairs).most_common(MAX_PROBLEMS))
    rows = []
    for problem in Problem.objects.filter(pk__in=commonest):
        url = problem.get_absolute_url()
        rows.append(
            VersionProblem(id=problem.pk, title=problem.title, url=url, conversations=commonest[problem.pk])
        )
    return sorted(rows, key=lambda row: (-row.conversations, row.id))

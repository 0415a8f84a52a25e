"""Stores and cancels scores. A writer opens a transaction, and first calls `lock_scores`."""

from collections.abc import Sequence

from evalplatform.core.db.connections import lock_until_commit
from evalplatform.jobs.models import Status
from evalplatform.scoring.models import Score
from evalplatform.scoring.scales import classify
from trajectories.scores.watchers import announce_scores

SCORES_LOCK = int.from_bytes(b"scores")


def lock_scores() -> None:
    """Writers take turns, so that one id has one score, and a scale changes for all its scores at once."""
    lock_until_commit(SCORES_LOCK)


def record_scores(scores: Sequence[Score]) -> list[Score]:
    """Saves new scores in order, and returns each one's row. A mere repeat gets the row that it repeats."""
    changed = classify(scores)
    rows = []
    for score in scores:
        replaced = _replaced_by(score)
        if len(replaced) == 1 and _opinion(replaced[0]) == _opinion(score):
            rows.append(replaced[0])
            continue
        _cancel(replaced)
        score.save(force_insert=True)
        rows.append(score)
        changed += [*replaced, score]
    announce_scores(changed)
    return rows


def cancel_scores(scores: Sequence[Score]) -> None:
    _cancel(scores)
    announce_scores(scores)


def _cancel(scores: Sequence[Score]) -> None:
    if scores:
        Score.objects.filter(pk__in=[score.pk for score in scores]).update(status=Status.CANCELLED)


def _replaced_by(score: Score) -> list[Score]:
    """A person has one score of a name on a turn. An app has one score of an id."""
    standing = Score.objects.given().filter(source=score.source)
    if score.source == Score.Source.PERSON:
        alike = standing.filter(trace_id=score.trace_id, span_id=score.span_id, user=score.user_id)
        return [earlier for earlier in alike if earlier.name == score.name]
    if not score.sent_id:
        return []
    alike = standing.filter(sent_id=score.sent_id, token_app=score.token_app)
    return [earlier for earlier in alike if _may_share_a_sender(earlier, score)]


def _may_share_a_sender(one: Score, other: Score) -> bool:
    """Two apps or environments may both number their scores from 1, even with one token."""
    apps = {one.app, other.app} - {""}
    environments = {one.environment, other.environment} - {""}
    return len(apps) <= 1 and len(environments) <= 1


def _opinion(score: Score) -> tuple[object, ...]:
    subject = (score.trace_id, score.span_id, score.external_id)
    return (*subject, score.name, score.value_type, score.value, score.text, score.reason)

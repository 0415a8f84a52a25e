"""Keeps `Score.is_negative` true to what is known of each name's scale. Call these in a transaction."""

from collections import defaultdict
from collections.abc import Sequence

from evalplatform.core.db.bulk_sql import update_rows
from evalplatform.scoring.models import Score, ScoreScale
from evalplatform.scoring.negative import Scale, is_negative

# A monitor knows its own pass mark, and so needs no scale.
SOURCES_WITH_SCALES = (Score.Source.APP, Score.Source.PERSON)


def classify(scores: Sequence[Score]) -> list[Score]:
    """Sets `is_negative` on these scores, which the caller then saves.

    A number may show that its scale is not what it seemed, as the first 5 does after some 0s and 1s. The
    stored scores of that name are then classified again, and those that changed are returned.
    """
    by_scale = defaultdict(list)
    for score in scores:
        by_scale[score.app, score.name].append(score)
    changed = []
    for (app, name), alike in by_scale.items():
        row = ScoreScale.objects.get_or_create(app=app, name=name)[0]
        before = row.as_scale()
        _widen(row, [score.value for score in alike if score.value_type == Score.ValueType.NUMBER])
        scale = row.as_scale()
        if scale != before:
            row.save(update_fields=["lowest", "highest", "has_fractions"])
        if _reading_of_thumbs(scale) != _reading_of_thumbs(before):
            changed += classify_again(row)
        for score in alike:
            score.is_negative = _is_negative(score, scale)
    return changed


def classify_again(row: ScoreScale) -> list[Score]:
    """Applies the scale to all its stored scores, and returns those that changed."""
    scale = row.as_scale()
    stored = Score.objects.given().filter(name=row.name, app=row.app, source__in=SOURCES_WITH_SCALES)
    keys = ["subject_kind", "trace_id", "external_id", "app", "environment", "token_app"]
    changed = []
    for score in stored.only("value_type", "value", "text", "is_negative", *keys).iterator():
        verdict = _is_negative(score, scale)
        if verdict != score.is_negative:
            score.is_negative = verdict
            changed.append(score)
    update_rows(Score, ["is_negative"], [(score.is_negative, score.pk) for score in changed])
    return changed


def _is_negative(score: Score, scale: Scale) -> bool | None:
    value = score.typed_value
    return None if value is None else is_negative(value, scale)


def _widen(row: ScoreScale, values: Sequence[float | None]) -> None:
    numbers = [number for number in (*values, row.lowest, row.highest) if number is not None]
    if numbers:
        row.lowest = min(numbers)
        row.highest = max(numbers)
        row.has_fractions = row.has_fractions or any(number % 1 for number in numbers)


def _reading_of_thumbs(scale: Scale) -> list[bool | None]:
    """Only these three numbers can change their meaning when a scale widens."""
    return [is_negative(number, scale) for number in (-1.0, 0.0, 1.0)]

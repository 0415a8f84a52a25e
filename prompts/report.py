"""Whether the gate earns its keep: what it stopped, what was let through, and how long people waited."""

from collections import Counter, defaultdict
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from evalplatform.core.percentiles import nearest_rank
from prompts import selectors
from prompts.models import Alarm, Layer, Part, RefusedSave, Release
from prompts.texts.problems import KINDS

MOST_LISTED = 50


def release_report(*, days: int, prompt: str = "") -> dict[str, Any]:
    since = timezone.now() - timedelta(days=days)

    def chosen(rows: QuerySet[Any], name: str, at: str = "created_at") -> QuerySet[Any]:
        return rows.filter(**{f"{at}__gte": since}, **({name: prompt} if prompt else {}))

    alarms = chosen(Alarm.objects.exclude(is_overridden=True, answer=""), "prompt__name")
    releases = chosen(selectors.releases(), "prompt__name")
    overrides, rollbacks = releases.exclude(overridden=[]), releases.filter(kind=Release.Kind.ROLLBACK)
    refused = Counter(chosen(RefusedSave.objects.all(), "prompt_name").values_list("kind", flat=True))
    parts = chosen(Part.objects.all(), "preview__version__prompt__name", "preview__created_at")
    return {
        "alarms": [_answers(kind, alarms.filter(kind=kind)) for kind in Alarm.Kind.values],
        "releases": releases.exclude(kind__in=[Release.Kind.ROLLBACK, Release.Kind.STOP]).count(),
        "override_count": overrides.count(),
        "overrides": list(map(selectors.release_row, overrides[:MOST_LISTED])),
        "refusals": [{"kind": kind, "saves": refused[kind]} for kind in KINDS],
        "layers": [_layer_times(layer, parts.filter(layer=layer)) for layer in Layer.values],
        "rollback_times": _spread(
            [ms for ms in rollbacks.values_list("took_ms", flat=True) if ms is not None]
        ),
        "rollbacks": list(map(selectors.release_row, rollbacks[:MOST_LISTED])),
    }


def _answers(kind: str, alarms: QuerySet[Alarm]) -> dict[str, Any]:
    """The share is of those that were answered."""
    counted = Counter(alarms.values_list("answer", flat=True))
    real, false = (counted[answer] for answer in Alarm.Answer.values)
    share = real / (real + false) if real + false else None
    counts = {"total": counted.total(), "real": real, "false_alarms": false, "open": counted[""]}
    return {"kind": kind, **counts, "share_real": share}


def _spread(times_ms: list[int]) -> dict[str, Any]:
    times = sorted(times_ms)
    shares = {"median_ms": 0.5, "p95_ms": 0.95, "longest_ms": 1}
    return {"count": len(times), **{name: nearest_rank(times, share) for name, share in shares.items()}}


def _layer_times(layer: str, parts: QuerySet[Part]) -> dict[str, Any]:
    """The deciding layer is timed from the click, and the rest from the verdict."""
    began, ended = ("created_at", "decided_at") if layer == Layer.DECIDING else ("decided_at", "finished_at")
    names = (f"preview__{began}", f"preview__{ended}", "run__total", "run__concurrency", "run__rate_limited")
    by_preview = defaultdict(list)
    for preview, *row in parts.filter(**{f"preview__{ended}__isnull": False}).values_list("preview", *names):
        by_preview[preview].append(row)
    previews = [list(zip(*rows, strict=True)) for rows in by_preview.values()]
    return {
        "layer": layer,
        **_spread([round((ends[0] - starts[0]).total_seconds() * 1000) for starts, ends, *_rest in previews]),
        "median_attempts": nearest_rank(sorted(sum(columns[2]) for columns in previews), 0.5),
        "concurrency": sorted({sum(columns[3]) for columns in previews}),
        "rate_limited_requests": sum(sum(columns[4]) for columns in previews),
        "rate_limited_previews": sum(any(columns[4]) for columns in previews),
    }

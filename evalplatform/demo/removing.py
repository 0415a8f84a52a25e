"""Takes the demo away, and leaves whatever users' own work needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Model, Q, QuerySet
from django.db.models.deletion import get_candidate_relations_to_delete
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import SystemActor
from evalplatform.core.audit import audit
from evalplatform.core.db.bulk_sql import delete_rows, rows_among
from evalplatform.core.errors import Conflict
from evalplatform.core.models import CopiedSource, User
from evalplatform.demo import agent
from evalplatform.demo.models import Demo, own_apps
from evalplatform.demo.recording import CONVERSATION_PREFIX
from evalplatform.gateway.models import LanguageModel, Slot
from evalplatform.jobs.events import locked_stream
from evalplatform.review.models import Assignment, Board, Item, Judging, Label, RandomSample, Trial, Vote
from evalplatform.scoring.models import Score, ScoreScale
from evalplatform.usage import tallies
from evalplatform.usage.models import Budget, LedgerEntry, Tally
from evalsets.models import Case, Result, Revision, Run, Schedule
from monitoring.counting.following import forget_conversations
from monitoring.models import (
    Alert,
    AppCheck,
    CountedConversation,
    CountingLock,
    Monitor,
    MonitorCheck,
    Problem,
    Threshold,
)
from promptlab.models import Lab
from prompts.models import Preview, Release, Version
from sessions.models import Pick, Session
from trajectories.models import Rerun, StoredSpan, Trajectory
from trajectories.storage.erasing import erase

IdsByModel = dict[type[Model], set[int]]


@transaction.atomic
def remove(*, with_additions: bool = False) -> list[Model]:
    """Removes the demo. Returns the rows that stay, because something outside the demo uses them."""
    demo = Demo.objects.first()
    if not demo:
        return []
    # Workers must not count or alert on the demo's traffic while it goes.
    CountingLock.take()
    conversations = Trajectory.objects.filter(Q(pk=demo.trajectory_id) | Q(app__in=own_apps()))
    kept: list[Model] = []
    roots: list[Model | None] = [demo.prompt, demo.session, demo.board]
    if _gates_another_prompt(demo):
        kept.append(demo.evalset)
    else:
        roots.append(demo.evalset)
    roots += _scores_of(_with_dependants(roots))
    of_conversations = _with_dependants(conversations.only("pk"))
    roots += _review_items_of(_with_dependants(roots) | of_conversations)
    roots += _rows_about_its_app()
    rows = _with_dependants(roots)

    additions = _additions(demo, rows | of_conversations)
    if additions and not with_additions:
        detail = _(
            "Nothing was removed, because users have added to the demo (%(additions)s). "
            "To delete that too, run “evalplatform demo --remove --force”."
        )
        counts = "; ".join(f"{kind}: {count}" for kind, count in additions.items())
        raise Conflict(detail % {"additions": counts})

    Demo.objects.update(
        is_loaded=False, evalset=None, prompt=None, incident=None, run=None, session=None, board=None
    )
    for model, ids in rows.items():
        # These rows protect one another, in circles. The database checks their keys at the commit.
        delete_rows(model, ids)
    _forget_copied_turns(conversations)
    erase(conversations)
    _remove_production_records(demo)
    kept += _remove_set_up(demo)
    audit(SystemActor.SHELL, "demo.remove", additions=additions.total())
    return kept


def _rows_about_its_app() -> list[Model]:
    """These name the demo's app by a text, which no foreign key follows."""
    apps = own_apps()
    rows: list[Model] = []
    for model in (Monitor, Problem, Threshold):
        rows += model.objects.filter(app__in=apps)
    rows += [sample for sample in RandomSample.objects.all() if sample.filters.get("app") in apps]
    checks = MonitorCheck.objects.filter(monitor__app__in=apps)
    rows += Board.objects.filter(default_for__in=[check.board_key for check in checks])
    return rows


def _remove_production_records(demo: Demo) -> None:
    """Removes what is left of the demo's app once its conversations have gone."""
    if not demo.app:
        return
    counted = CountedConversation.objects.filter(app=demo.app)
    forget_conversations(list(counted.values_list("pk", flat=True)))
    for model in (Alert, AppCheck, Score, ScoreScale):
        model.objects.filter(app=demo.app).delete()
    Demo.objects.update(app="")


def _forget_copied_turns(conversations: QuerySet[Trajectory]) -> None:
    """A turn of which a user's own copy is left stays on record."""
    turns = StoredSpan.objects.filter(trajectory__in=conversations).values("pk")
    records = CopiedSource.objects.filter(kind="turn", source_id__in=turns)
    for model in (Case, Lab, Session):
        copied_turns: QuerySet = model.objects.filter(source_kind="turn").values("source_id")
        records = records.exclude(source_id__in=copied_turns)
    records.delete()


def _with_dependants(roots: Iterable[Model | None]) -> IdsByModel:
    """Returns the rows, with every row that refers to one of them, directly or through others."""
    found: IdsByModel = defaultdict(set)
    waiting = [(type(root), {root.pk}) for root in roots if root]
    while waiting:
        model, ids = waiting.pop()
        new_ids = ids - found[model]
        if not new_ids:
            continue
        found[model] |= new_ids
        relations: Iterable[Any] = get_candidate_relations_to_delete(model._meta)
        for relation in relations:
            child = relation.related_model
            if child is not Demo:
                referring = rows_among(child._base_manager.all(), relation.field.name, new_ids, "pk")
                waiting.append((child, {pk for (pk,) in referring}))
    return {model: ids for model, ids in found.items() if ids}


def _scores_of(rows: IdsByModel) -> list[Score]:
    """A score names its comparison or run by a kind and an id, which no foreign key follows."""
    origins: dict[str, type[Model]] = {"run": Run, "session": Session}
    scores: list[Score] = []
    for kind, model in origins.items():
        scores += Score.objects.filter(origin_kind=kind, origin_id__in=rows.get(model, ())).only("pk")
    return scores


def _review_items_of(rows: IdsByModel) -> list[Item]:
    """An item, on any board, names its origin by a kind and an id, which no foreign key follows."""
    origins: dict[str, type[Model]] = {
        "run": Run,
        "result": Result,
        "session": Session,
        "score": Score,
        "turn": StoredSpan,
    }
    items = []
    for kind, model in origins.items():
        of_kind = Item.objects.filter(origin_kind=kind)
        for (pk,) in rows_among(of_kind, "origin_id", rows.get(model, ()), "pk"):
            items.append(Item(pk=pk))
    return items


def _gates_another_prompt(demo: Demo) -> bool:
    """Returns whether the demo's eval set gates a user's prompt, or is part of such a prompt's history."""
    of_own_prompt = _with_dependants([demo.prompt])
    for model, ids in _with_dependants([demo.evalset]).items():
        if model._meta.app_label == "prompts" and ids - of_own_prompt.get(model, set()):
            return True
    return False


def _additions(demo: Demo, rows: IdsByModel) -> Counter[str]:
    """Counts, by kind, those of the rows that users have made."""
    by_users = ~Q(user=demo.user_id)
    kinds: list[tuple[str, QuerySet]] = [
        (_("prompt versions"), Version.objects.filter(by_users)),
        (_("previews"), Preview.objects.filter(by_users)),
        (_("releases"), Release.objects.filter(by_users)),
        (_("new or edited cases"), Revision.objects.filter(by_users)),
        (_("runs"), Run.objects.filter(by_users)),
        (_("runs"), Rerun.objects.filter(by_users)),
        (_("runs"), Judging.objects.filter(by_users)),
        (_("schedules"), Schedule.objects.all()),
        (_("scores and picks"), Score.objects.filter(origin_kind="session")),
        (_("scores and picks"), Pick.objects.all()),
        (_("items sent to review"), Item.objects.exclude(sender=demo.user_id)),
        (_("reviews"), Assignment.objects.filter(state=Assignment.State.DONE)),
        (_("monitors and thresholds"), Monitor.objects.filter(by_users)),
        (_("monitors and thresholds"), Threshold.objects.all()),
        (_("conversations"), Trajectory.objects.exclude(external_id__startswith=CONVERSATION_PREFIX)),
        (_("imported rows"), Label.objects.filter(item=None)),
        (_("imported rows"), Vote.objects.filter(item=None)),
        (_("imported rows"), Trial.objects.all()),
    ]
    counts: Counter[str] = Counter()
    for kind, made_by_users in kinds:
        for _row in rows_among(made_by_users, "pk", rows.get(made_by_users.model, ()), "pk"):
            counts[kind] += 1
    thumbs = Score.objects.filter(app__in=own_apps(), source=Score.Source.PERSON)
    if thumbs.exists():
        counts[_("scores and picks")] += thumbs.count()
    return counts


def _remove_set_up(demo: Demo) -> list[Model]:
    """Removes the demo's models, provider and account. Returns those that must stay."""
    if demo.user:
        _forget_free_calls(demo.user)
    rows: list[Model] = []
    if demo.provider:
        rows += demo.provider.models.filter(code__in=agent.SCRIPTS)
        rows.append(demo.provider)
    if demo.user:
        rows.append(demo.user)

    kept = []
    for row in rows:
        if _is_in_use(row):
            kept.append(row)
        else:
            row.delete()
    if not kept:
        demo.delete()
    return kept


def _forget_free_calls(user: User) -> None:
    # A killed command may have left calls in flight.
    Slot.objects.filter(user=user).delete()
    entries = LedgerEntry.objects.filter(user=user)
    with locked_stream(tallies.LOCK):
        entries.filter(Q(fee=0) | Q(fee=None), model__in=agent.SCRIPTS).delete()
        Tally.objects.filter(user=user).delete()
        entries.update(tallied=False)


def _is_in_use(row: Model) -> bool:
    has_dependants = len(_with_dependants([row])) > 1
    if has_dependants:
        return True
    return isinstance(row, LanguageModel) and _is_code_in_use(row.code)


def _is_code_in_use(code: str) -> bool:
    """These tables know a model only by its code, so no foreign key shows that they use it."""
    return (
        Version.objects.filter(model=code).exists()
        or MonitorCheck.objects.filter(judge=code).exists()
        or Budget.objects.filter(model=code).exists()
        or any(run["target"]["model"] == code for run in Schedule.objects.values_list("run", flat=True))
    )

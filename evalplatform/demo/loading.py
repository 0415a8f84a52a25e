"""Acts the demo out through the tools' own actions. Every result is the runner's or the gate's."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import Role, SystemActor
from evalplatform.core.actions.users import save_user
from evalplatform.core.audit import audit, save_audited
from evalplatform.core.errors import Conflict
from evalplatform.core.models import User
from evalplatform.demo import agent, story, traffic
from evalplatform.demo.models import Demo
from evalplatform.demo.recording import ShopConversation
from evalplatform.gateway.actions import PROVIDER_FIELDS, save_model
from evalplatform.gateway.models import LanguageModel, Provider
from evalplatform.gateway.presets import SCRIPTED
from evalplatform.jobs import lanes
from evalplatform.jobs.models import Status
from evalplatform.jobs.runner import Runner
from evalplatform.review.actions.sending import send_to_review
from evalplatform.review.models import Board
from evalsets.actions.cases import add_case
from evalsets.actions.runs import start_run
from evalsets.actions.sets import create_set
from evalsets.models import Run
from monitoring.actions.monitors import change_monitor, create_monitor
from monitoring.alerting.checking import check_app
from monitoring.counting.following import catch_up
from monitoring.models import Monitor
from monitoring.monitors.past_runs import conversations_of
from monitoring.monitors.scores import Checker
from prompts.actions.previews import start_preview
from prompts.actions.releases import GateShut, publish
from prompts.actions.versions import create_prompt, save_version
from prompts.gate.rules import GateVerdict
from prompts.models import Prompt, Version
from sessions.actions.sessions import submit_session
from trajectories.actions import receive_batch
from trajectories.models import Mark, Trajectory
from trajectories.otlp.batches import SpanBatch
from trajectories.scores.actions import receive_scores
from trajectories.storage.refreshing import refresh_stale

ACCOUNT = "demo-script"
PROVIDER = "demo-scripted"
INCIDENT_AGO = timedelta(days=5)


def load(report: Callable[[str], None]) -> Demo:
    """Loads the demo. Call it after `remove`, which may have kept an account and models to use again."""
    demo, _created = Demo.objects.get_or_create(pk=1)
    loader = DemoLoader(demo)
    loader.set_up()
    report(_("Publishing a support agent's first prompt…"))
    first = loader.publish_first_version()
    report(_("Recording a failed refund, and making cases of it…"))
    loader.record_incident(first)
    report(_("Publishing the fix, then trying a version that drops it…"))
    fixed = loader.publish_fix()
    loader.try_relapse(fixed)
    report(_("Sending two weeks of traffic, and having a monitor check it…"))
    loader.send_traffic(first, fixed)
    loader.watch_traffic()
    report(_("Comparing three models, and sending answers to review…"))
    loader.compare(first)
    loader.finish()
    return loader.demo


class DemoLoader:
    def __init__(self, demo: Demo) -> None:
        self.demo = demo
        self._board_name = _("Demo: support answers")
        self._lane = lanes.private_lane(like=lanes.BULK)

    @contextmanager
    def _saving_demo(self) -> Iterator[Demo]:
        """The demo's row is saved with the rows that it names, so a killed command leaves no strays."""
        with transaction.atomic():
            yield self.demo
            self.demo.save()

    def set_up(self) -> None:
        with self._saving_demo() as demo:
            self._check_names_are_free()
            demo.app = story.APP
            if not demo.user:
                # It is no admin, or else it would count as the installation's first.
                demo.user = User(username=ACCOUNT, role=Role.ENGINEER)
            demo.user.is_active = True
            save_user(actor=SystemActor.SHELL, user=demo.user)
            if not demo.provider:
                demo.provider = Provider(name=PROVIDER, preset=SCRIPTED, max_concurrency=16)
                save_audited(SystemActor.SHELL, demo.provider, PROVIDER_FIELDS)
            existing_codes = set(demo.provider.models.values_list("code", flat=True))
            for code in agent.SCRIPTS.keys() - existing_codes:
                model = LanguageModel(
                    code=code,
                    provider=demo.provider,
                    model=code,
                    family=code,
                    input_price=Decimal(0),
                    output_price=Decimal(0),
                )
                save_model(actor=demo.user, model=model)

    def _check_names_are_free(self) -> None:
        demo = self.demo
        models = LanguageModel.objects.filter(code__in=agent.SCRIPTS)
        if demo.provider and demo.provider.is_scripted:
            models = models.exclude(provider=demo.provider, input_price=0, output_price=0)
        namesakes: list[QuerySet] = [
            User.objects.filter(username=ACCOUNT).exclude(Q(pk=demo.user_id)),
            Provider.objects.filter(name=PROVIDER).exclude(Q(pk=demo.provider_id, preset=SCRIPTED)),
            models,
            Prompt.objects.filter(name=story.PROMPT),
            Board.objects.filter(name=self._board_name),
        ]
        for rows in namesakes:
            row = rows.first()
            if row:
                detail = _("The demo needs the name “%(name)s”, which your own %(kind)s has.")
                raise Conflict(detail % {"name": row, "kind": row._meta.verbose_name})
        if (
            Trajectory.objects.filter(app=story.APP).exists()
            or Monitor.objects.filter(app=story.APP).exists()
        ):
            raise Conflict(
                _("The demo needs the name “%(name)s”, which one of your apps has.") % {"name": story.APP}
            )

    def publish_first_version(self) -> Version:
        with self._saving_demo() as demo:
            demo.evalset = create_set(actor=demo.user, name=_("Demo: support agent"))
            for case in story.typed_cases():
                add_case(actor=demo.user, evalset=demo.evalset, **case)
            version = create_prompt(
                actor=demo.user,
                name=story.PROMPT,
                evalset=demo.evalset.pk,
                text=story.first_prompt(),
                model=agent.BRIEF,
                note=_("Demo: the first version"),
            )
            demo.prompt = version.prompt
        self._release(version)
        return version

    def record_incident(self, live: Version) -> None:
        began = timezone.now() - INCIDENT_AGO
        conversation = ShopConversation("failed-refund", live, began, failing_tool=story.REFUND)
        for question in (story.ASKS_STATUS, story.ASKS_REFUND):
            conversation.ask(str(question))
        self._receive(SpanBatch(conversation.spans))
        with self._saving_demo() as demo:
            demo.trajectory = Trajectory.objects.get(app=story.APP)
            failed = next(turn for turn in demo.trajectory.outline.turns if Mark.TOOL_ERROR in turn.marks)
            source = {"kind": "turn", "id": failed.span}
            cases = []
            for fields in story.recorded_cases():
                cases.append(add_case(actor=demo.user, evalset=demo.evalset, source=source, **fields))
            demo.incident = cases[0]

    def publish_fix(self) -> Version:
        text = story.second_prompt()
        version = self._save_version(
            text, _("Demo: admit that a refund failed, and stand by the terms"), base=1
        )
        self._release(version)
        return version

    def try_relapse(self, live: Version) -> None:
        """Tries to publish a version without the fix, which the gate blocks, and runs both versions."""
        text = story.third_prompt()
        version = self._save_version(text, _("Demo: shorter and more cheerful"), base=live.number)
        try:
            self._release(version)
        except GateShut as refusal:
            if refusal.code != GateVerdict.BLOCKED:
                raise
        self._run(live)
        self.demo.run = self._run(version)

    def send_traffic(self, first: Version, second: Version) -> None:
        sent = traffic.two_weeks(first, second, timezone.now())
        self._receive(sent.batch)
        receive_scores(actor=self.demo.user, sent_scores=sent.thumbs)

    def watch_traffic(self) -> None:
        """Does at once what the workers would have done over the two weeks: it judges, counts and alerts."""
        monitor = create_monitor(
            actor=self.demo.user,
            name=_("polite (scripted judge)"),
            app=story.APP,
            rubric="polite",
            judge=agent.JUDGE,
            is_on=False,
        )
        checker = Checker(monitor.present_check())
        all_findings = []
        for trajectory in conversations_of(monitor):
            findings = checker.examine(trajectory, from_turn=1, deadline=math.inf)
            for score in findings.scores:
                score.lane = self._lane
            all_findings.append(findings)
        with transaction.atomic():
            checker.lock()
            checker.store(all_findings)
        self._do_queued_work()
        catch_up()
        check_app(story.APP)
        change_monitor(actor=self.demo.user, monitor=monitor, is_on=True)

    def compare(self, version: Version) -> None:
        with self._saving_demo() as demo:
            demo.session = submit_session(
                actor=demo.user,
                lane=self._lane,
                models=agent.AGENTS,
                question=str(story.ASKS_LATE_RETURN),
                system_prompt=version.text,
            )
        self._do_queued_work()

    def finish(self) -> None:
        with self._saving_demo() as demo:
            for source, row in (("run", demo.run), ("session", demo.session)):
                # One answer decides an item, so that someone who is alone sees a result.
                sent = send_to_review(
                    actor=demo.user, source=source, source_id=row.pk, board=self._board_name, reviewers=1
                )
                demo.board_id = sent.board.id
            audit(demo.user, "demo.load")
            demo.is_loaded = True
            demo.user.is_active = False
            save_user(actor=SystemActor.SHELL, user=demo.user)

    def _receive(self, batch: SpanBatch) -> None:
        receive_batch(actor=self.demo.user, batch=batch)
        refresh_stale()

    def _save_version(self, text: str, note: str, *, base: int) -> Version:
        return save_version(
            actor=self.demo.user, prompt=self.demo.prompt, base_version=base, text=text, note=note
        ).version

    def _release(self, version: Version) -> None:
        start_preview(actor=self.demo.user, version=version, lane=self._lane)
        self._do_queued_work()
        publish(actor=self.demo.user, version=version)

    def _run(self, version: Version) -> Run:
        run = start_run(
            actor=self.demo.user,
            lane=self._lane,
            evalset=self.demo.evalset,
            target=version.target,
            label=str(version),
        )
        self._do_queued_work()
        return run

    def _do_queued_work(self) -> None:
        asyncio.run(Runner(self._lane).run())
        unfinished = self.demo.evalset.runs.exclude(status=Status.DONE).first()
        if unfinished:
            detail = _("One of the demo's runs did not finish: %(cause)s")
            raise Conflict(detail % {"cause": unfinished.notice or unfinished.get_status_display()})

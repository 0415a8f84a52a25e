"""Rows in any number, and the addresses that list them. Seeded, for query counts and for timings."""

import random
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from evalplatform.core.db.bulk_sql import chunks, update_rows
from evalplatform.core.models import AuditEntry, User
from evalplatform.scoring.models import DEFAULT_RUBRIC
from evalplatform.scoring.selectors import find_rubric
from evalplatform.usage import budgets, tallies
from evalplatform.usage.models import Budget, LedgerEntry
from evalplatform.usage.totals import Usage
from evalsets.actions.cases import store_cases
from evalsets.actions.runs import store_run
from evalsets.cases.case_data import CaseData
from evalsets.models import EvalSet, Result, Run
from evalsets.results.outcomes import BROKE, FAILED, HELD, PASSED
from evalsets.targets.model import ModelTarget
from sessions.models import Batch, Session
from tests.support import traces
from trajectories.actions import receive_batch
from trajectories.otlp import from_json
from trajectories.otlp.batches import SpanBatch

AT_ONCE, BATCH_SIZE, REPEATS = 2000, 1000, 2
MODELS = ["gpt-4o-2024-08-06", "qwen-max", "deepseek-chat"]
WORDS = ["parcel", "invoice", "late", "broken", "account", "退款", "发票", "物流", "coupon", "address"]
USAGE = Usage(100, 0, 0, 20, 0, Decimal("0.0004"))


class BulkRows:
    """Of each kind of row, the first has every rare value and each has the common ones."""

    def __init__(self, count, name="bulk"):
        self._numbers, self._name, self._chance = range(count), name, random.Random(count)
        self._admin = User.objects.filter(role="admin").first()
        self._users = User.objects.bulk_create(
            User(username=f"{name}-{number}", role="engineer") for number in range(min(count, 20))
        )

    def fill(self):
        for add in (self.trajectories, self.sessions, self.results, self.ledger_rows, self.audit_entries):
            add()

    def _text(self, number, words):
        text = f"Order {number}: {' '.join(self._chance.choices(WORDS, k=words))}"
        return f"{text} zebra" if number == 0 else text

    def _user(self, number):
        return self._users[number % len(self._users)]

    def trajectories(self):
        """Through the receiver, so that the search index and the facets are the real ones."""
        for numbers in chunks(self._numbers, AT_ONCE):
            spans = [span for number in numbers for span in self._conversation(number)]
            receive_batch(actor=self._admin, batch=from_json.read_export(traces.export(spans), SpanBatch()))

    def _conversation(self, number):
        app = traces.App(f"{self._name}-{number}", f"customer-{number % 5000}")
        app.call(
            [traces.system("You are Acme's support agent."), traces.user(self._text(number, 20))],
            traces.says(self._text(number, 40)),
            model=MODELS[number % len(MODELS)],
            more={"evalplatform.prompt.name": "support", "evalplatform.prompt.version": str(1 + number % 10)},
            error=None if number % 10 else "Overloaded",
        )
        for span in app.spans:
            for name in ("startTimeUnixNano", "endTimeUnixNano"):
                span[name] = str(int(span[name]) + number * 25 * 10**9)
        return app.spans

    @transaction.atomic
    def sessions(self):
        """Every other one belongs to a batch."""
        same = {
            "rubric": find_rubric(DEFAULT_RUBRIC),
            "model_codes": MODELS,
            "system_prompt": self._text(1, 60),
        }
        for numbers in chunks(self._numbers, 2 * BATCH_SIZE):
            batch = Batch.objects.create(
                name=f"{numbers[0]}.csv", status="done", total=len(numbers) // 2, user=self._admin, **same
            )
            Session.objects.bulk_create(
                Session(
                    question=self._text(number, 40),
                    status="done" if number else "error",
                    batch=batch if number % 2 else None,
                    user=self._user(number),
                    **same,
                )
                for number in numbers
            )

    @transaction.atomic
    def results(self):
        """All of one run, which tried each case twice."""
        evalset = EvalSet.objects.create(name=self._name, user=self._admin)
        checks = [{"type": "contains", "value": "Order"}]
        drafts = [CaseData(input=self._text(one, 30), assertions=checks) for one in self._numbers[::REPEATS]]
        store_cases(actor=self._admin, evalset=evalset, cases=drafts)
        target = ModelTarget(MODELS[0], [], {})
        run = Run(evalset=evalset, user=self._admin, frozen_target=target.as_json(), concurrency=1)
        run.status, run.subset, run.failed, run.passed = "done", "all", 1, len(drafts) * REPEATS - 1
        attempts = dict.fromkeys(evalset.revisions.values_list("pk", flat=True), REPEATS)
        store_run(run, attempts, "bulk", is_held=True)
        charges = [USAGE.as_json()]
        rows = (
            ("done", *((PASSED, HELD) if number else (FAILED, BROKE)), self._text(number, 60), charges, pk)
            for number, pk in enumerate(run.results.order_by("pk").values_list("pk", flat=True))
        )
        update_rows(Result, ["status", "outcome", "assertion_outcomes", "output", "charges"], rows)

    def ledger_rows(self):
        now = timezone.now()
        for numbers in chunks(self._numbers, AT_ONCE):
            LedgerEntry.objects.bulk_create(
                LedgerEntry(
                    at=now - timedelta(seconds=25 * (len(self._numbers) - number)),
                    user=self._user(number),
                    source="eval",
                    model=MODELS[number % len(MODELS)],
                    outcome="ok" if number else "error",
                    **vars(USAGE if number else Usage()),
                    latency_ms=self._chance.randrange(5000),
                )
                for number in numbers
            )
        tallies.catch_up()
        budgets.up_to_date(
            Budget.objects.create(user=user, period="month", limit=100) for user in self._users
        )

    def audit_entries(self):
        AuditEntry.objects.bulk_create(
            AuditEntry(
                actor=self._user(number).username,
                action="case.add" if number else "case.remove",
                target=self._text(number, 5),
                detail={"group": "normal"},
            )
            for number in self._numbers
        )

    def addresses(self):
        """By list. Each address shows at least one row."""
        run, batch = Run.objects.first(), Batch.objects.first()
        user, evalset = self._users[0], f"/api/v1/evalsets/{run.evalset_id}/"
        case, searches = run.results.last().revision.case_id, ["q=order", "q=zebra", "q=退款"]
        trajectory_filters = [
            *searches,
            "q=customer-0",
            f"q={self._name}-0",
            "q=support agent",
            "mark=model_error",
            "model=gpt-4o",
            "end_user=customer-0",
            "prompt=support",
            "prompt_version=1",
            "since=2025-01-01&has_turns=true",
            "until=2025-10-09",
            "app=default&environment=production",
            "ordering=-fee&has_turns=true",
            "ordering=-duration&app=default&model=gpt-4o",
            "q=order&model=gpt-4o&prompt=support&prompt_version=1&mark=model_error",
        ]
        ledger_filters = [
            "outcome=error",
            "cost=unknown",
            "model=qwen-max",
            "source=eval",
            "since=2025-01-01",
            f"user={user}",
        ]
        lists = {
            "/api/v1/trajectories/": trajectory_filters,
            "/api/v1/sessions/": ["status=done", "status=error", f"batch={batch.pk}"],
            "/admin/eval_sessions/session/": [
                *searches,
                "status__exact=error",
                f"user__id__exact={user.pk}",
                "o=3",
                "o=4",
                "o=-5",
            ],
            f"/api/v1/runs/{run.pk}/results/": ["outcome=passed", "outcome=failed", f"case={case}"],
            f"{evalset}cases/": [*searches, "group=normal"],
            "/api/v1/usage/": ledger_filters,
            "/admin/usage/ledgerentry/": [*ledger_filters, "o=-9", "o=-10", "o=2"],
            "/api/v1/audit/": ["action=case.add"],
            "/admin/core/auditentry/": ["q=order", "q=zebra", "action=case.remove"],
            "/api/v1/budgets/": [],
            "/admin/usage/budget/": [],
            "/api/v1/batches/": [],
            "/admin/eval_sessions/batch/": [],
            "/admin/evalsets/evalset/": [],
            f"{evalset}runs/": [],
        }
        return {path: [path, *(f"{path}?{query}" for query in queries)] for path, queries in lists.items()}

"""A model's new code strands nothing that stored the old one."""

import re
import threading
from decimal import Decimal
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from evalplatform.core.audit import save_audited
from evalplatform.gateway.models import LanguageModel
from evalplatform.usage import tallies
from evalplatform.usage.models import LedgerEntry
from monitoring.models import MonitorCheck
from tests.support.mock_provider import Says
from tests.support.prompt_shop import Shop
from tests.support.sample_data import no_network, receiver, sample_data  # noqa: F401
from tests.support.waiting import eventually
from tests.support.working import work, working

# The first new code sorts before its rival's, and the old one sorted after it.
NEW_CODES = {"gpt-a": "a-main", "gemini-judge": "referee", "deepseek-judge": "writer"}
# These hold history, traces, or the provider's name for a model, which in the tests is its first code.
NOT_A_CODE = {"provider_model", "judge_model", "served_model", "request", "first_code", "LanguageModel.model"}
HISTORY = {"AuditEntry", "Event", "Delivery", "Trajectory", "StoredSpan", "Facet"}
COUNTS_OF_TRACES = {"CountedConversation", "CountedPrice", "HourlyTally", "Occurrence"}


def rename(api, old, new):
    response = api.patch(f"/api/v1/models/{old}/", {"code": new})
    assert response.status_code == 200, response.content


def rename_as_the_last_release_did(admin, old, new):
    model = LanguageModel.objects.get(code=old)
    model.code = new
    save_audited(admin, model, ["code"])


def follow_past_renames():
    name = "0004_follow_past_renames"
    state = MigrationLoader(connection).project_state(("gateway", name))
    import_module(f"evalplatform.gateway.migrations.{name}").follow_past_renames(state.apps, None)


@pytest.fixture(params=["now", "before the upgrade"])
def rename_all(request, api, admin):
    def rename_all():
        if request.param != "now":
            # That release had no monitors.
            MonitorCheck.objects.update(judge="")
        for old, new in NEW_CODES.items():
            if request.param == "now":
                rename(api, old, new)
            else:
                rename_as_the_last_release_did(admin, old, new)
        if request.param != "now":
            follow_past_renames()

    return rename_all


def columns_naming(code):
    # A judge's name has the provider's name in brackets, and the mock serves NAME-0613.
    pattern = re.compile(rf"(?<!\(){code}(?!-0613)")
    found = set()
    for table in apps.get_models():
        for row in table.objects.values():
            for name, value in row.items():
                if pattern.search(str(value)) and table.__name__ not in HISTORY | COUNTS_OF_TRACES:
                    column = f"{table.__name__}.{name}"
                    if not {name, column} & NOT_A_CODE:
                        found.add(column)
    return found


def test_everything_follows_a_new_code_and_still_works(api, sample_data, mock, rename_all):  # noqa: F811
    ids, shop = sample_data.ids, Shop(api)
    pairwise = {"source": "session", "source_id": ids["session"]}
    mock.script("gemini-judge", Says(['{"reason": "Alike.", "winner": "tie"}']))
    shop.post(f"trajectories/{ids['trajectory']}/turns/2/reruns/", model="gpt-a")
    shop.ask("put", f"evalsets/{ids['evalset']}/schedule/", 200, model="gpt-a", at="03:00")
    work()
    tallies.catch_up()
    served = [api.get(path).json() for path in SERVING]
    verdict = shop.get(f"previews/{ids['preview']}/")["verdict"]
    calls = shop.get("usage/?model=gpt-a")["count"]
    spent = LedgerEntry.objects.filter(model="gpt-a").total().usage.fee
    assert {"Run.frozen_target", "Rerun.model", "Vote.model_b", "Tally.model"} <= columns_naming("gpt-a")

    rename_all()

    assert [columns_naming(code) for code in NEW_CODES] == [set()] * 3
    assert shop.get("usage/?model=a-main")["count"] == calls
    assert Decimal(shop.post("budgets/", limit="9", period="month", model="a-main")["spent"]) == spent
    assert [api.get(path).json() for path in SERVING] == served
    assert shop.get(f"previews/{ids['preview']}/")["verdict"] == verdict
    # Neither the pairs that the judge has had, nor the attempts of the live text, are paid for again.
    assert api.post("/api/v1/pairwise/", {**pairwise, "judge": "referee"}).json()["code"] == "judged"
    own = api.post(f"/api/v1/sessions/{ids['session']}/rescore/", {"judges": ["a-main"]})
    assert own.json()["code"] == "judge_same_family"
    run = shop.get(f"labs/{ids['lab']}/runs/1/")
    assert shop.post(f"labs/{ids['lab']}/runs/", model=run["model"])["error"] is None
    for path in (f"batches/{ids['draft_batch']}/start/", f"runs/{ids['cancelled_run']}/resume/"):
        assert api.post(f"/api/v1/{path}").status_code < 300
    work()
    assert shop.get(f"batches/{ids['draft_batch']}/summary/")["models"][0]["answered"] == 1
    assert shop.get(f"runs/{ids['cancelled_run']}/")["errors"] == 0


SERVING = ["/api/v1/prompts/support/live/", "/api/public/v2/prompts/support"]


def test_a_past_rename_leaves_a_later_model_with_the_old_code_alone(api, admin, models, record):
    record(model="gpt-a", fee=1)
    rename_as_the_last_release_did(admin, "gpt-a", "gpt-old")
    api.post("/api/v1/models/", {"code": "gpt-a", "provider": "mock", "model": "gpt-new"})
    record(model="gpt-a", fee=2)
    budget = api.post("/api/v1/budgets/", {"limit": "9", "period": "month", "model": "gpt-a"}).json()
    follow_past_renames()
    assert dict(LedgerEntry.objects.values_list("model", "fee")) == {"gpt-old": 1, "gpt-a": 2}
    after = api.get(f"/api/v1/budgets/{budget['id']}/").json()
    assert (budget["spent"], after["model"], after["spent"]) == ("3", "gpt-a", "2")


def test_a_rename_waits_for_calls_in_flight_and_queued_calls_take_the_new_code(
    api, pages, models, mock, provider
):
    provider.max_concurrency = 1
    provider.save()
    gate = threading.Event()
    mock.script("claude-b", Says(gate=gate))
    session = api.post("/api/v1/sessions/", {"question": "Why?", "models": ["claude-b", "gpt-a"]}).json()
    with working():
        eventually(lambda: mock.calls_to("claude-b"))
        assert "has calls in flight" in api.patch("/api/v1/models/claude-b/", {"code": "b"}).json()["detail"]
        form = {"code": "b", "provider": provider.pk, "model": "claude-b", "is_active": "on"}
        page = pages.post(f"/admin/gateway/languagemodel/{models['claude-b'].pk}/change/", form)
        assert "has calls in flight" in page.context["adminform"].form.errors["code"][0]
        rename(api, "gpt-a", "a")
        gate.set()
        eventually(lambda: api.get(f"/api/v1/sessions/{session['id']}/").json()["status"] == "done")
    assert set(LedgerEntry.objects.values_list("model", flat=True)) == {"claude-b", "a"}


def test_a_model_that_was_pointed_elsewhere_cannot_be_judged_by_the_one_that_answered(api, models):
    session = api.post("/api/v1/sessions/", {"question": "Why?", "models": ["gpt-a", "claude-b"]}).json()
    work()
    api.patch("/api/v1/models/gpt-a/", {"code": "main", "model": "qwen-max"})
    api.post("/api/v1/models/", {"code": "gpt-a", "provider": "mock", "model": "gpt-a"})
    refusal = api.post(f"/api/v1/sessions/{session['id']}/rescore/", {"judges": ["gpt-a"]}).json()
    assert refusal["code"] == "judge_same_family"


def test_a_model_of_no_known_family_cannot_judge_its_own_eval_run(api, models):
    shop = Shop(api)
    shop.add("Open?", "Hello")
    shop.post("models/", code="house", provider="mock", model="house")
    api.patch(f"/api/v1/evalsets/{shop.id}/", {"judge": "house"})
    refusal = api.post(f"/api/v1/evalsets/{shop.id}/runs/", {"model": "house"}).json()
    assert "house cannot judge its own answers" in refusal["detail"]

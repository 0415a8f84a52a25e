from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from evalplatform.gateway.calling.budgeting import may_call
from evalplatform.gateway.models import LanguageModel
from evalplatform.usage.periods import bounds


def add(api, **fields):
    response = api.post("/api/v1/budgets/", {"limit": "10", "period": "day", **fields})
    assert response.status_code == 201, response.json()
    return response.json()


def test_a_new_budget_counts_what_its_period_and_scope_have_spent(api, record, models, user_with):
    month_start = bounds("month", timezone.now())[0]
    record(fee=Decimal(1), model="gpt-a"), record(fee=Decimal(2), user=user_with("operator"))
    record(fee=Decimal(4), at=month_start - timedelta(seconds=1)), record()
    made = [add(api), add(api, period="month"), add(api, user="operator"), add(api, model="gpt-a")]
    assert [budget["spent"] for budget in made] == ["3", "3", "2", "1"]
    assert [budget["unknown_cost_calls"] for budget in made] == [1, 1, 0, 0]
    assert api.patch(f"/api/v1/budgets/{made[0]['id']}/", {"user": "admin"}).json()["spent"] == "1"


def test_a_budget_starts_again_at_local_midnight(api, admin, record, settings, monkeypatch):
    settings.TIME_ZONE = "Asia/Shanghai"
    evening = datetime(2026, 1, 31, 15, 59, tzinfo=UTC)
    monkeypatch.setattr(timezone, "now", lambda: evening)
    record(fee=Decimal(10), at=evening)
    assert {add(api, period=period)["resets_at"] for period in ("day", "month")} == {
        "2026-02-01T00:00:00+08:00"
    }
    assert not may_call(admin.pk, "a")
    monkeypatch.setattr(timezone, "now", lambda: evening + timedelta(minutes=1))
    assert may_call(admin.pk, "a")


def test_the_banner_warns_from_80_percent_those_whom_it_concerns(api, api_as, pages, record, user_with):
    record(fee=Decimal("7.99"), user=user_with("operator"))
    path = f"/api/v1/budgets/{add(api, user='operator')['id']}/"
    assert "% spent" not in pages.get("/admin/").text
    api.patch(path, {"limit": "9.9875"})
    assert (
        "The daily budget for operator is 80% spent: 7.99 of 9.9875 USD."
        in pages.get("/admin/scoring/rubric/").text
    )
    heard = [
        len(api_as(role).get("/api/v1/budgets/warnings/").json()["warnings"])
        for role in ("operator", "engineer")
    ]
    assert heard == [1, 0]


def test_the_budget_page_names_models_that_it_stops(api, pages, models):
    LanguageModel.objects.filter(code="qwen-c").update(model="house", input_price=None, output_price=None)
    assert pages.post("/admin/usage/budget/add/", {"limit": "5", "period": "month"}).status_code == 302
    assert ">qwen-c<" in pages.get("/admin/usage/budget/").text
    assert add(api, model="gpt-a")["unpriced_models"] == []


def test_a_budgeted_model_cannot_slip_away_under_another_code(api, models):
    budget = add(api, model="gpt-a")
    assert api.patch("/api/v1/models/gpt-a/", {"code": "free"}).status_code == 200
    assert api.get(f"/api/v1/budgets/{budget['id']}/").json()["model"] == "free"
    assert api.delete("/api/v1/models/free/").status_code == 409


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"limit": "-1"}, "limit"),
        ({"limit": "NaN"}, "limit"),
        ({"limit": "1e30"}, "limit"),
        ({"period": "week"}, "period"),
        ({"user": "nobody"}, "user"),
        ({"user": "\x00"}, "Null characters"),
        ({"model": "gpt-b"}, "Did you mean “gpt-a”?"),
    ],
)
def test_a_bad_budget_is_refused(api, models, fields, words):
    assert words in api.post("/api/v1/budgets/", {"limit": "1", "period": "day", **fields}).json()["detail"]

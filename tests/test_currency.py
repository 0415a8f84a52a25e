from decimal import Decimal

import pytest

from evalplatform.gateway.models import LanguageModel
from tests.support.working import work


@pytest.fixture
def run(api, models):
    lab = api.post("/api/v1/labs/", {"name": "L", "model": "gpt-a", "user_prompt": "Hi"}).json()["id"]
    return lambda **changes: api.post(f"/api/v1/labs/{lab}/runs/", changes).json()["usage"]["fee"]


def fees(api):
    return [row["usage"]["fee"] for row in api.get("/api/v1/usage/").json()["results"]][::-1]


def test_the_rate_converts_listed_prices_only_and_a_change_leaves_past_fees_alone(api, provider, run):
    LanguageModel.objects.create(code="listed", model="gpt-4o-mini", provider=provider)
    api.put("/api/v1/currency/", {"code": "cny", "per_usd": "7"})
    api.patch("/api/v1/models/gpt-a/", {"input_price": "2", "output_price": "10"})
    run(), run(model="listed")
    assert api.put("/api/v1/currency/", {"code": "CNY", "per_usd": "8"}).json() == {
        "code": "CNY",
        "per_usd": "8",
    }
    api.patch("/api/v1/models/gpt-a/", {"input_price": "4"})
    run(model="gpt-a"), run(model="listed")
    assert fees(api) == ["0.0004", "0.000189", "0.0006", "0.000216"]


def test_a_new_currency_needs_consent_and_restates_every_amount(api, run):
    session = api.post("/api/v1/sessions/", {"question": "Why?", "models": ["gpt-a", "claude-b"]}).json()[
        "id"
    ]
    work()
    run()
    budget = api.post("/api/v1/budgets/", {"limit": "10", "period": "day"}).json()["id"]
    api.get("/api/v1/usage/report/")
    assert (
        api.put("/api/v1/currency/", {"code": "CNY", "per_usd": "7.25"}).json()["code"] == "needs_conversion"
    )
    assert api.get("/api/v1/currency/").json()["code"] == "USD"
    api.put("/api/v1/currency/", {"code": "CNY", "per_usd": "7.25", "convert": True})
    run()
    assert fees(api) == ["0.0029"] * 4
    assert api.get(f"/api/v1/sessions/{session}/").json()["usage"]["fee"] == "0.0058"
    assert api.get("/api/v1/usage/report/").json()["total"]["usage"]["fee"] == "0.0116"
    lab = api.get("/api/v1/labs/").json()["results"][0]["id"]
    assert api.get(f"/api/v1/labs/{lab}/runs/1/").json()["usage"]["fee"] == "0.0029"
    state = api.get(f"/api/v1/budgets/{budget}/").json()
    assert (Decimal(state["limit"]), state["spent"]) == (Decimal("72.5"), "0.0116")


@pytest.mark.parametrize(
    "fields",
    [
        {"code": "USD", "per_usd": "7"},
        {"code": "元", "per_usd": "7"},
        {"code": "CNY", "per_usd": "0"},
        {"code": "CNY"},
    ],
)
def test_a_bad_currency_is_refused(api, fields):
    assert api.put("/api/v1/currency/", fields).status_code == 400


def test_a_currency_of_large_numbers_has_room_and_converts_back(api, run, record):
    run()
    api.put("/api/v1/currency/", {"code": "IDR", "per_usd": "16300", "convert": True})
    record(fee=Decimal(8_150_000)), record(fee=Decimal(8_150_000))
    budget = api.post("/api/v1/budgets/", {"limit": "163000000", "period": "month"}).json()["id"]
    assert run() == "6.52"
    assert api.get(f"/api/v1/budgets/{budget}/").json()["spent"] == "16300013.04"
    api.put("/api/v1/currency/", {"code": "USD", "per_usd": "1", "convert": True})
    assert (run(), fees(api)) == ("0.0004", ["0.0004", "500", "500", "0.0004", "0.0004"])

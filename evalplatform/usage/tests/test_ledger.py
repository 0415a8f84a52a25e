import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from evalplatform.usage.models import Budget
from evalplatform.usage.unknown_costs import UnknownCosts

KNOWN = {
    "input_tokens": 10,
    "cache_read_tokens": 4,
    "cache_write_tokens": 0,
    "output_tokens": 5,
    "reasoning_tokens": 1,
}


def test_fees_add_up_exactly_and_unknown_calls_are_counted_beside_them(api, record):
    for fee in ("0.1", "0.2", "0.000000000001", "8000000", "8000000"):
        record(**KNOWN, fee=Decimal(fee))
    record()
    summary = api.get("/api/v1/usage/summary/").json()
    assert summary["usage"] == {
        **{name: 5 * count for name, count in KNOWN.items()},
        "fee": "16000000.300000000001",
    }
    assert (summary["calls"], summary["unknown_cost_calls"]) == (6, 1)


def test_a_total_of_unknowns_is_unknown_but_no_calls_cost_nothing(api, record):
    assert api.get("/api/v1/usage/summary/").json()["usage"]["fee"] == "0"
    record()
    assert set(api.get("/api/v1/usage/summary/").json()["usage"].values()) == {None}


def test_rows_filter_by_model_source_user_and_time(api, record, user_with):
    old = record(at=datetime(2026, 1, 1, tzinfo=UTC)).pk
    newer = record(
        model="b", source="judge", user=user_with("engineer"), at=datetime(2026, 1, 2, tzinfo=UTC)
    ).pk

    def ids(query):
        return [row["id"] for row in api.get(f"/api/v1/usage/?{query}").json()["results"]]

    assert ids("model=b") == ids("source=judge") == ids("user=engineer") == ids("since=2026-01-02") == [newer]
    assert ids("until=2026-01-01T12:00:00Z") == ids("until=2026-01-01") == [old]


def test_only_a_failed_call_shows_an_error(pages, record):
    rows = [record(), record(outcome="error", error_code="timeout")]
    row_pages = [pages.get(f"/admin/usage/ledgerentry/{row.pk}/change/").text for row in rows]
    assert [bool(re.search(r">\s*Error\s*<", page)) for page in row_pages] == [False, True]


def test_the_ledger_cannot_be_changed(api, pages, record):
    pk = record(fee=Decimal("0.5")).pk
    assert "0.5" in pages.get(f"/admin/usage/ledgerentry/{pk}/change/").text
    assert pages.post(f"/admin/usage/ledgerentry/{pk}/change/", {}).status_code == 403
    assert pages.post(f"/admin/usage/ledgerentry/{pk}/delete/", {"post": "yes"}).status_code == 403
    assert api.delete(f"/api/v1/usage/{pk}/").status_code == 405


def test_each_budget_counts_the_unknown_costs_of_its_own_scope_and_period(record, admin, user_with):
    engineer = user_with("engineer")
    now = timezone.now()
    record()
    record(model="b")
    record(user=engineer)
    record(fee=1)
    record(fee=1, broken_attempts=1)
    record(at=now - timedelta(days=32))
    record(at=now.replace(day=2 if now.day == 1 else 1))
    scopes = [{}, {"user": engineer}, {"model": "a"}, {"user": admin, "model": "b"}]
    unknown = UnknownCosts()
    counts = [
        [unknown.unknown_cost_calls(Budget(period=period, **scope)) for scope in scopes]
        for period in ("day", "month")
    ]
    assert counts == [[4, 1, 3, 1], [5, 1, 4, 1]]

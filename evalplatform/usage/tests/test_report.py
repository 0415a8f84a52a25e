import csv
import io
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from evalplatform.core.percentiles import nearest_rank
from evalplatform.usage import tallies
from tests.support.threads import at_once


def test_every_figure_equals_the_ledger_rows_behind_it(api, record, user_with, monkeypatch):
    monkeypatch.setattr(tallies, "ROWS_AT_ONCE", 17)
    chance = random.Random(3)
    users = [user_with("engineer"), user_with("operator")]
    for number in range(150):
        counts = {"input_tokens": chance.randrange(1, 900), "cache_read_tokens": 1, "cache_write_tokens": 0}
        known = {**counts, "output_tokens": chance.randrange(99), "reasoning_tokens": 0}
        record(
            at=timezone.now() - timedelta(hours=chance.randrange(90)),
            user=chance.choice(users),
            source=chance.choice(["lab", "judge"]),
            latency_ms=chance.randrange(5000),
            broken_attempts=chance.random() < 0.1,
            **chance.choice(
                [
                    {**known, "model": "priced", "fee": Decimal(chance.randrange(10**13)).scaleb(-12)},
                    {**known, "model": "unpriced"},
                    {"model": chance.choice(["priced", "broken"]), "outcome": "error"},
                ]
            ),
        )
        if number == 60:
            at_once(3, tallies.catch_up)
    report = api.get("/api/v1/usage/report/").json()
    rows = [("", report["total"])] + [
        (f"since={row['key']}&until={row['key']}", row) for row in report["by_day"]
    ]
    rows += [(f"{by}={row['key']}", row) for by in ("model", "user", "source") for row in report[f"by_{by}"]]
    assert (report["total"]["calls"], len(report["by_model"])) == (150, 3)
    for query, row in rows:
        summary = api.get(f"/api/v1/usage/summary/?{query}").json()
        entries = api.get(f"/api/v1/usage/?page_size=500&{query}").json()["results"]
        latencies = sorted(entry["latency_ms"] for entry in entries if entry["outcome"] == "ok")
        assert {name: row[name] for name in summary} == summary
        assert row["errors"] == sum(entry["outcome"] == "error" for entry in entries)
        assert [row["median_latency_ms"], row["p95_latency_ms"]] == [
            nearest_rank(latencies, share) for share in (0.5, 0.95)
        ]


def test_a_worked_example_and_its_export(api, record):
    for number in range(1, 21):
        record(model="=m", input_tokens=10, cache_read_tokens=4, fee=Decimal("0.1"), latency_ms=number)
    record(model="other")
    exported = api.get("/api/v1/usage/report/export/?by=model&model==m").getvalue().decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(exported))
    names = ("model", "cache_share", "output_tokens", "median_latency_ms", "p95_latency_ms")
    assert ([row[name] for name in names], Decimal(row["fee"])) == (["'=m", "0.4", "", "10", "19"], 2)


def test_days_follow_the_time_zone_also_after_it_changes(api, record, settings):
    record(at=datetime(2026, 3, 1, 17, tzinfo=UTC))

    def days():
        return [row["key"] for row in api.get("/api/v1/usage/report/?until=2026-03-09").json()["by_day"]]

    assert days() == ["2026-03-01"]
    settings.TIME_ZONE = "Asia/Shanghai"
    assert days() == ["2026-03-02"]
    assert api.get("/api/v1/usage/summary/?since=2026-03-02&until=2026-03-02").json()["calls"] == 1


def test_no_calls_is_an_empty_report_and_a_backward_range_is_refused(api):
    assert api.get("/api/v1/usage/report/").json()["total"]["usage"]["fee"] == "0"
    assert api.get("/api/v1/usage/report/?since=2026-02-01&until=2026-01-01").status_code == 400


def test_the_ledger_page_and_its_export_take_the_same_filters(api, pages, record):
    record(model="a", fee=Decimal("0.25"))
    record(model="a")
    record(model="b")
    query = f"model=a&cost=unknown&user=admin&since={timezone.now().date()}"
    assert pages.get(f"/admin/usage/ledgerentry/?{query}&o=-9").context["total"].calls == 1
    assert api.get(f"/api/v1/usage/export/?{query}").getvalue().count(b"\n") == 2

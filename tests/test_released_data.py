"""What users stored with an earlier release is whole today, and still works.

The data is in tests/releases/. Where a value is rightly different now, say so in tests/releases/changes.py.
"""

import base64
import hashlib
import hmac
import re

import httpx2
import pytest

from tests.releases import changes, recording, team
from tests.releases.client import Client
from tests.releases.comparing import ANYTHING, MISSING, Change, differences
from tests.releases.replies import script_models
from tests.releases.stored import Release, point_at, releases
from tests.support import traces
from tests.support.installation import Installation
from tests.support.mock_provider import MockProvider
from tests.support.receiver import Receiver
from tests.support.waiting import eventually


@pytest.mark.database
@pytest.mark.parametrize("put", [Release.put_database, Release.restore_backup], ids=["database", "backup"])
@pytest.mark.parametrize("release", releases(), ids=lambda release: release.name)
def test_a_releases_data_is_whole_and_still_works(release, put, tmp_path):
    stated = changes.PASSING + changes.SINCE.get(release.name, [])
    with MockProvider() as mock, Receiver() as receiver, Installation(tmp_path) as site:
        script_models(mock)
        put(release, site)
        # No worker runs yet, so nothing changes while it is read.
        site.serve("web")
        api = Client(site.url, release.recorded["token"])
        lost = []
        for address, recorded in release.recorded["responses"].items():
            lost += differences(f"{address} ", recorded, recording.read(api, address), stated)
        assert_nothing_differs(lost)

        point_at(site, api, mock, receiver)
        # Whether the stored schedule is due depends on today's date, and its calls would be counted below.
        api.ask("DELETE", f"evalsets/{api.get('prompts/support/')['evalset']}/schedule/")
        site.start("worker")
        check_the_password_signs_in(site)
        check_unfinished_work_is_finished(api)
        run = recording.run_live_prompt(api, mock)
        assert_nothing_differs(list(differences("run ", release.recorded["run"], run, stated)))
        assert {call.headers["Authorization"] for call in mock.received} == {f"Bearer {team.PROVIDER_KEY}"}
        check_a_rollback_is_served(api)
        check_the_webhook_is_signed(api, receiver)
        check_stored_traces_are_counted(api)
        check_new_traces_join_the_old(api)
        check_old_files_add_nothing(api)
        check_an_old_import_can_be_withdrawn(api)


def assert_nothing_differs(found):
    advice = f"{len(found)} values differ. See tests/releases/changes.py."
    assert not found, "\n".join([advice, *found[:60]])


def check_the_password_signs_in(site):
    with httpx2.Client(base_url=site.url, trust_env=False) as browser:
        form = browser.get("/admin/login/").text
        csrf_token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
        fields = {"username": "mei", "password": team.PASSWORD, "csrfmiddlewaretoken": csrf_token}
        browser.post("/admin/login/", data=fields)
        assert browser.get("/api/v1/me/").json()["username"] == "mei"


def check_stored_traces_are_counted(api):
    eventually(lambda: api.get("production/")["is_complete"])
    counted = api.get("production/?since=2000-01-01")
    stored = api.rows("trajectories/?has_turns=true&environment=production")
    assert (counted["conversations"], counted["calls"]) == (
        len(stored),
        sum(row["turn_count"] for row in stored),
    )
    failed = sum(mark["count"] for row in stored for mark in row["marks"] if mark["mark"] == "tool_error")
    assert sum(row["occurrences"] for row in api.rows("problems/?kind=tool_error")) == failed > 0


def check_unfinished_work_is_finished(api):
    newest = api.rows("sessions/")[0]
    items = api.finished(f"sessions/{newest['id']}/")["items"]
    assert [item["output"] for item in items] == ["Hello.", "Hello. 七天内可以退款。"]


def check_a_rollback_is_served(api):
    api.post("prompts/support/canary/stop/", reason="Enough")
    api.post("prompts/support/rollback/", reason="Back to the first")
    live = api.get("prompts/support/live/")
    assert (live["version"], live["text"]) == (1, api.get("prompts/support/versions/1/")["text"])


def check_the_webhook_is_signed(api, receiver):
    (webhook,) = api.rows("webhooks/")
    api.post(f"webhooks/{webhook['id']}/test/")
    request = receiver.received[-1]
    headers = httpx2.Headers(request.headers)
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + request.content
    key = base64.b64decode(team.WEBHOOK_SECRET.removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(key, signed, hashlib.sha256)).decode()
    assert headers["webhook-signature"] == f"v1,{signature}"


def check_new_traces_join_the_old(api):
    def found_by(text):
        return {row["external_id"]: row["id"] for row in api.rows(f"trajectories/?q={text}")}

    highest = max(row["id"] for row in api.rows("trajectories/"))
    later = traces.App("later")
    later.trace_id = "f" * 32
    later.converse(traces.user("Where is SO-1?"), traces.says("On its way."))
    api.post("/v1/traces", **traces.export(later.spans))
    found = found_by("SO-1")
    assert found.keys() == {"refund-1", "later"}
    # The id between belonged to a deleted conversation, and is not used again.
    assert found["later"] > highest + 1
    api.ask("DELETE", f"trajectories/{found['refund-1']}/")
    assert found_by("SO-1").keys() == {"later"}


def check_old_files_add_nothing(api):
    for route, text in (("votes", team.VOTES), ("labels", team.LABELS), ("outside-results", team.TRIALS)):
        assert api.upload(f"{route}/import/", text, board="arena")["created"] == 0
    assert api.upload("labels/import/", team.WIDE_LABELS, board="arena", kind="human")["created"] == 0


def check_an_old_import_can_be_withdrawn(api):
    _trials, wide, labels, votes = api.rows("board-imports/?board=arena")
    assert [one["created"] for one in (votes, labels, wide)] == [
        {"human": 6, "model": 2},
        {"human": 6, "model": 1},
        {"human": 4},
    ]
    assert api.post(f"board-imports/{wide['id']}/withdraw/") == {"removed": 4, "kept": 0}
    assert api.upload("labels/import/", team.LABELS, board="arena")["created"] == 0
    assert api.upload("labels/import/", team.WIDE_LABELS, board="arena", kind="model")["created"] == 4


def test_the_first_release_is_among_those_tried():
    assert "923c5ba" in [release.name for release in releases()]


@pytest.mark.parametrize(
    ("found", "stated", "expected"),
    [
        ({"rows": [{"n": 1, "new": 2}], "new": 3}, None, []),
        ({"rows": [{"n": 2}]}, None, ["a/ .rows.0.n: was 1, is 2"]),
        ({"rows": [{"n": True}]}, None, ["a/ .rows.0.n: was 1, is True"]),
        ({"rows": [{}]}, None, ["a/ .rows.0.n: was 1, is missing"]),
        ({"rows": []}, None, ["a/ .rows: had 1 entries, has 0"]),
        ({"rows": [{"n": 1}, {"n": 1}]}, None, ["a/ .rows: had 1 entries, has 2"]),
        ({"rows": [{"n": 2}]}, 2, []),
        ({"rows": [{"n": 2}]}, lambda old: old + 1, []),
        ({"rows": [{"n": 1}]}, 2, ["a/ .rows.0.n: was 2, is 1"]),
        ({"rows": [{}]}, MISSING, []),
        ({"rows": [{"n": 9}]}, ANYTHING, []),
    ],
)
def test_only_a_new_field_or_a_stated_change_is_no_difference(found, stated, expected):
    stated = [] if stated is None else [Change("a/ .rows.*.n", now=stated, why="For this test.")]
    assert list(differences("a/ ", {"rows": [{"n": 1}]}, found, stated)) == expected

import runpy
import sqlite3
from contextlib import closing, contextmanager
from importlib.util import find_spec

import pytest
from django.db import DatabaseError, OperationalError, connection
from django.test.utils import CaptureQueriesContext

from evalplatform.core.accounts import tokens
from evalplatform.core.db import faults
from evalplatform.core.models import ApiToken
from tests.support.outage import database_away


@pytest.fixture(autouse=True)
def own_state(monkeypatch):
    monkeypatch.setattr(faults, "_unwritable_until", [0.0])
    monkeypatch.setattr(tokens, "_last_uses", {})
    monkeypatch.setattr(tokens, "_saved_uses", {})


@contextmanager
def read_only():
    """The database itself refuses this thread's writes."""
    is_sqlite = connection.vendor == "sqlite"
    setting = "PRAGMA query_only" if is_sqlite else "SET default_transaction_read_only"
    connection.cursor().execute(f"{setting} = on")
    try:
        yield
    finally:
        connection.cursor().execute(f"{setting} = off")


def test_sqlite_syncs_each_commit_to_the_disk(tmp_path):
    real_settings = runpy.run_path(find_spec("evalplatform.settings").origin)
    with closing(sqlite3.connect(tmp_path / "durable.sqlite3")) as database:
        database.executescript(real_settings["_sqlite"]["OPTIONS"]["init_command"])
        full = 2
        assert database.execute("PRAGMA synchronous").fetchone() == (full,)


def test_a_tokens_use_is_written_behind_and_outlasts_a_failed_write(api):
    with read_only():
        assert api.get("/api/v1/models/").status_code == 200
        with pytest.raises(DatabaseError):
            tokens.save_last_uses()
    assert ApiToken.objects.get().last_used_at is None
    tokens.save_last_uses()
    assert ApiToken.objects.get().last_used_at is not None

    api.get("/api/v1/models/")
    with CaptureQueriesContext(connection) as queries:
        tokens.save_last_uses()
    assert not queries


def test_a_write_gets_a_json_503_until_the_database_takes_writes_again(api):
    assert faults.is_writable()
    with read_only():
        refused = api.post("/api/v1/evalsets/", {"name": "Refunds"})
    assert (refused.status_code, refused.json()["code"]) == (503, "database_read_only")
    assert refused["Retry-After"] == "2"
    assert not faults.is_writable()
    assert api.post("/api/v1/evalsets/", {"name": "Refunds"}).status_code == 201


def test_a_write_that_start_up_can_do_without_is_skipped_only_on_a_full_disk(admin):
    with read_only(), faults.unless_unwritable():
        ApiToken.objects.create(user=admin)
    assert not faults.is_writable()
    with pytest.raises(OperationalError), database_away(), faults.unless_unwritable():
        ApiToken.objects.create(user=admin)


@pytest.mark.parametrize(("path", "kind"), [("/api/v1/models/", "json"), ("/admin/", "html")])
def test_a_database_that_fails_under_a_middleware_gives_a_503(pages, path, kind):
    pages.raise_request_exception = False
    with database_away():
        response = pages.get(path)
    assert response.status_code == 503
    assert kind in response["Content-Type"]


def test_a_wrong_query_is_not_taken_for_an_outage(db):
    with pytest.raises(DatabaseError) as raised:
        connection.cursor().execute("SELECT nothing FROM nowhere")
    assert faults.refusal_for(raised.value) is None
    assert faults.refusal_for(OperationalError("The connection is closed.")).status == 503

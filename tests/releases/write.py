"""Writes a folder of data with the code that is checked out, for every later release to open.

    DATABASE_URL=postgresql://… .venv/bin/python -m tests.releases.write NAME

Run it once for a release, at the release's commit. It needs pg_dump, and a PostgreSQL server on which it may
make a database. A folder is never written again, since newer code would then have written it.
"""

import gzip
import json
import lzma
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.releases import recording, team
from tests.releases.client import Client
from tests.releases.replies import script_models
from tests.releases.stored import SECRET, Release, point_at
from tests.support.installation import Installation
from tests.support.mock_provider import MockProvider, hangs
from tests.support.receiver import Receiver
from tests.support.waiting import eventually

# The product leaves these empty, or keeps in them only what passes: logins, lockouts and running processes.
MAY_BE_EMPTY = (
    *["auth_group", "axes_", "django_admin_log", "django_q_", "django_session"],
    *["core_setuplink", "operations_presence"],
)
# No route makes an identity, which comes from signing in at an identity provider.
ADD_IDENTITY = """
from evalplatform.core.models import User
from evalplatform.sso.models import Identity
user = User.objects.get(username="first")
User.objects.filter(pk=user.pk).update(uses_single_sign_on=True)
Identity.objects.create(user=user, issuer="https://id.example.com", subject="42", groups=["reviewers"])
"""


def run(installation, *arguments):
    done = installation.run(*arguments)
    assert done.returncode == 0, done.stderr


def new_installation(stack, *, on_postgresql=False):
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    installation = stack.enter_context(Installation(home, sessions_per_minute=1000))
    if not on_postgresql:
        del installation.environment["DATABASE_URL"]
    return installation


def fill(site, mock, receiver):
    """Returns the admin's token."""
    (site.home / "secret.key").write_text(SECRET)
    token = site.new_token("admin", "admin")
    run(site, "demo")
    server = site.serve()
    api = Client(site.url, token)
    team.use_every_tool(api, mock.url, receiver.url)
    run(site, "shell", "-c", ADD_IDENTITY)

    # The server is killed in the middle of a call, so that unfinished work is stored too.
    mock.script("claude-b", hangs)
    earlier = len(mock.calls_to("claude-b"))
    session = api.post("sessions/", question="Unfinished?", models=team.PAIR)["id"]
    eventually(lambda: len(mock.calls_to("claude-b")) > earlier)
    eventually(lambda: api.get(f"sessions/{session}/")["items"][0]["status"] == "done")
    for process in server.family():
        process.kill()
    script_models(mock)
    return token


def save_sqlite(site, release):
    copy = site.home / "copy.sqlite3"
    with closing(sqlite3.connect(site.home / "evalplatform.sqlite3", isolation_level=None)) as database:
        # These rows name the machine.
        database.execute("DELETE FROM operations_presence")
        tables = [row[1] for row in database.execute("PRAGMA main.table_list") if row[2] == "table"]
        empty = [name for name in tables if not database.execute(f"SELECT 1 FROM {name}").fetchone()]
        forgotten = [name for name in empty if not name.startswith(MAY_BE_EMPTY)]
        assert not forgotten, f"Add work to team.py that fills {forgotten}."
        database.execute("VACUUM INTO ?", [str(copy)])
    release.sqlite.write_bytes(lzma.compress(copy.read_bytes()))


def save_postgresql(site, release):
    """The release moves the same rows to PostgreSQL, so that one recording serves both databases."""
    release.restore_backup(site)
    command = ["pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=100"]
    dump = subprocess.check_output([*command, site.environment["DATABASE_URL"]])
    # Only psql understands these two commands.
    lines = [line for line in dump.split(b"\n") if not line.startswith((b"\\restrict ", b"\\unrestrict "))]
    release.postgresql.write_bytes(lzma.compress(b"\n".join(lines)))


def save_recording(site, release, token, mock, receiver):
    release.put_database(site)
    site.serve("web")
    api = Client(site.url, token)
    responses = recording.record(api)
    point_at(site, api, mock, receiver)
    site.start("worker")
    recorded = {"token": token, "responses": responses, "run": recording.run_live_prompt(api, mock)}
    release.recording.write_bytes(lzma.compress(json.dumps(recorded, indent=1).encode()))


def check_no_path_is_stored(release):
    for path in release.folder.iterdir():
        decompress = gzip.decompress if path == release.backup else lzma.decompress
        content = decompress(path.read_bytes())
        for folder in (Path.cwd(), tempfile.gettempdir()):
            assert f"{folder}/".encode() not in content, f"{path} names {folder}."


def write(release):
    release.folder.mkdir()
    with ExitStack() as stack:
        mock = stack.enter_context(MockProvider())
        receiver = stack.enter_context(Receiver())
        script_models(mock)
        site = new_installation(stack)
        token = fill(site, mock, receiver)
        save_sqlite(site, release)
        run(site, "backup", release.backup)
        save_postgresql(new_installation(stack, on_postgresql=True), release)
        save_recording(new_installation(stack), release, token, mock, receiver)
    check_no_path_is_stored(release)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not os.environ.get("DATABASE_URL"):
        sys.exit(__doc__)
    write(Release(sys.argv[1]))

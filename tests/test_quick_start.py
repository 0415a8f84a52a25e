"""Every CI job pays for what `evalplatform eval` imports, so this names what it must do without."""

import json
import subprocess
import sys

from tests.support.mock_provider import MockProvider

RUN_AND_LIST_MODULES = """
import json, sys
from evalplatform.cli import main
main()
print(json.dumps(list(sys.modules)))
"""
# If one of these is loaded, `python -X importtime` shows by whom. An app's `ready()` and `models.py` run in
# every command. Keep what needs a slow library out of the modules that they import.
SLOW_MODULES = [
    "authlib",
    "daphne",
    "deepdiff",
    "django.contrib.postgres",
    "drf_spectacular.openapi",
    "evalplatform.urls",
    "google.protobuf",
    "jsonschema",
    "numpy",
    "openai.resources",
    "openai.types.batch",
    "openai.types.responses.response",
    "openpyxl",
    "phonenumbers",
    "PIL",
    "prometheus_client",
    "rapidfuzz",
    "requests",
    "twisted",
    "unfold.admin",
    "yaml",
]
USE_WHAT_WAS_PUT_OFF = """
import openai, requests, yaml
from openai.types.responses import Response
print(Response.__name__, openai.types.Batch.__name__, hasattr(openai.types, "Nothing"))
"""


def test_eval_loads_no_page_no_migration_and_no_slow_library_that_it_does_not_use(fresh):
    cases = fresh.home / "cases.csv"
    cases.write_text("input,__expected\nHi,contains: Hello\n")
    environment = {name: value for name, value in fresh.environment.items() if "proxy" not in name.lower()}
    with MockProvider() as mock:
        arguments = ["eval", cases, "--model", "a", "--base-url", mock.url, "--json", fresh.home / "out.json"]
        command = [sys.executable, "-c", RUN_AND_LIST_MODULES, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.stdout.startswith("1 passed"), done.stderr

    loaded = json.loads(done.stdout.splitlines()[-1])
    assert [name for name in SLOW_MODULES if name in loaded] == []
    assert [name for name in loaded if ".migrations.0" in name] == []
    # SQLite's log has been written back, so a job that caches the one file has all of the run.
    assert list(fresh.home.glob("*.sqlite3-wal")) == []


def test_what_is_put_off_still_loads_when_it_is_used(fresh):
    done = fresh.run("shell", "--no-imports", "-c", USE_WHAT_WAS_PUT_OFF)
    assert done.stdout == "Response Batch False\n", done.stderr


def test_the_queue_logs_through_our_settings_although_it_is_imported_first(idle):
    code = "from django_q.conf import logger; logger.info('routine'); logger.warning('unusual')"
    done = idle.run("shell", "--no-imports", "-c", code)
    assert [json.loads(line)["message"] for line in done.stderr.splitlines()] == ["unusual"]

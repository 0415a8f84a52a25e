"""`eval`, in this process."""

import json
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError, call_command

from evalsets.management.commands import eval as command
from evalsets.tests.conftest import answering
from tests.support.mock_provider import Responds, Says, calls_tool
from tests.support.traces import system, user
from tests.support.working import work

HELLO = [{"type": "contains", "value": "Hello"}]


@pytest.fixture
def job(models, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(command, "keep_connections", lambda: None)
    monkeypatch.setattr(command, "work_and_watch", lambda lane, *_: work(lane))
    monkeypatch.chdir(tmp_path)

    def run(cases, *options):
        """Gives the exit code."""
        (tmp_path / "cases.json").write_text(json.dumps([{"assertions": HELLO, **one} for one in cases]))
        try:
            call_command("eval", "cases.json", "--model", "gpt-a", "--json", "out.json", *options)
        except SystemExit as stop:
            return stop.code
        finally:
            run.printed = capsys.readouterr().out
        return 0

    run.report = lambda: json.loads((tmp_path / "out.json").read_text())
    return run


def after(prompt):
    return {"input": "Hi", "group": "core", "context": {"messages": [system(prompt), user("Hi")]}}


def test_cases_that_differ_only_in_context_are_compared_apart(job, mock):
    def greeting(*prompts):
        return lambda request, body: Says(["Hello" if body["messages"][0]["content"] in prompts else "No"])(
            request, body
        )

    mock.default = greeting("A")
    assert job([after("A"), after("B")], "--json", "base.json") == 1
    assert job([after("A"), after("B")], "--baseline", "base.json") == 0
    mock.default = greeting()
    assert job([after("A"), after("B")], "--baseline", "base.json") == 1
    assert [one["worse"] for one in job.report()["results"]] == [True, False]
    assert job([after("A, edited"), after("B")], "--baseline", "base.json") == 1
    job([after("A"), after("B"), after("new")], "--baseline", "base.json")
    assert [one["worse"] for one in job.report()["results"]] == [True, False, False]


def test_a_case_is_worse_for_diverging_only_if_it_did_not_before(job, mock):
    cases = [{"input": "Hi", "assertions": [{"type": "not-tool-called", "value": "pay"}]}]
    assert job(cases, "--json", "passed.json") == 0
    mock.default = calls_tool("find", {})
    assert job(cases, "--baseline", "passed.json", "--json", "diverged.json") == 1
    assert job(cases, "--baseline", "diverged.json") == 0


def test_failures_that_the_baseline_knows_nothing_of_are_no_verdict(job, mock):
    mock.default = answering({"Bad": "No"})
    job([{"input": "Old"}], "--json", "base.json")
    assert job([{"input": "Bad"}, {"input": "New"}], "--baseline", "base.json") == 2
    assert "none could be compared" in job.printed
    assert job([{"input": "Bad"}, {"input": "Old"}], "--baseline", "base.json") == 0
    assert job([{"input": "New"}], "--baseline", "base.json") == 0


def test_rows_that_would_all_send_one_request_are_refused(job, mock, tmp_path):
    (tmp_path / "prompt.txt").write_text("Be brief.")
    cases = [{"variables": {"query": text, "city": "Oslo"}} for text in ("One", "Two")]
    with pytest.raises(CommandError, match=r"same request.*\(query, city\)") as refusal:
        job(cases, "--prompt", "prompt.txt")
    assert (refusal.value.returncode, mock.received) == (2, [])
    assert job(cases[:1], "--prompt", "prompt.txt") == 0


def test_a_stopped_job_counts_the_cases_that_were_not_run(job, monkeypatch):
    monkeypatch.setattr(command, "work_and_watch", lambda *_: True)
    assert job([{"input": "One"}, {"input": "Two"}], "--junit", "out.xml") == 2
    assert (job.report()["not_run"], "2 of 2 were not run." in job.printed) == (2, True)
    (suite,) = ElementTree.parse("out.xml").getroot()
    assert suite.get("skipped") == "2"
    assert [one.get("message") for one in suite.findall("*/skipped")] == ["It was not run."] * 2


def test_a_failing_judge_is_reported_with_its_cause(job, mock):
    mock.script("gemini-judge", Responds(400, {"error": {"message": "out of ink"}}))
    assert job([{"input": "One"}, {"input": "Two"}], "--judge", "gemini-judge") == 0
    assert job.report()["judge_errors"] == 2
    assert "The judge failed on 2." in job.printed
    assert "out of ink" in job.printed

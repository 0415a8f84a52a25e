"""Gives tests the users and steps of the review desk."""

import json
from importlib import import_module

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.mock_provider import Says
from tests.support.working import work

CRITERIA = ["correctness", "completeness", "clarity"]


def criterion_labels(*failing):
    """Returns a label for each criterion of the built-in rubric. Those that are not named pass."""
    return {name: "fail" if name in failing else "pass" for name in CRITERIA}


def judge_reply(score):
    """Returns a scripted reply that gives each criterion this score."""
    return Says([json.dumps({name: {"reason": "the judge's reason", "score": score} for name in CRITERIA})])


def upgrade(step):
    """Runs one step of the migration that fills the columns which the first release did not have."""
    migration = import_module("evalplatform.review.migrations.0003_fill_imports_and_defaults")
    getattr(migration, step)(apps, None)


class ReviewClient:
    """Calls the API as one user, and checks the status of each response."""

    def __init__(self, api):
        self.api = api

    def post(self, path, status=200, **body):
        response = self.api.post(f"/api/v1/{path}", body or None)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def get(self, path, status=200, **query):
        response = self.api.get(f"/api/v1/{path}", query)
        assert response.status_code == status, response.content
        return response.json()

    def rows(self, path, board="support", **query):
        return self.get(path, board=board, **query)["results"]

    def held(self):
        return self.post("desk/take/")["items"]

    def answer(self, item=None, status=200, **body):
        item = item or self.held()[0]
        return self.post(f"desk/{item['id']}/answer/", status, **body)

    def answer_all(self, choose=lambda item: {"marks": criterion_labels()}):
        items = self.held()
        while items:
            items = self.answer(items[0], **choose(items[0]))["items"]

    def upload(self, route, content, name="file.csv", status=201, **fields):
        file = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
        body = {"file": file, "board": "support", **fields}
        response = self.api.post(f"/api/v1/{route}/import/", body, format="multipart")
        assert response.status_code == status, response.content
        return response.json()

    def export(self, route, board="support", **query):
        return self.api.get(f"/api/v1/{route}/export/", {"board": board, **query}).getvalue()


class LeadClient(ReviewClient):
    """Acts as the team's lead: an admin, with an eval set named “support”."""

    evalset = None

    def add_cases(self, *inputs, **fields):
        if not self.evalset:
            created = self.post("evalsets/", 201, name="support")
            self.evalset = f"evalsets/{created['id']}/"
        check = [{"type": "contains", "value": "Hello"}]
        for text in inputs:
            self.post(f"{self.evalset}cases/", 201, input=text, assertions=check, **fields)

    def run(self, judge=None, **choices):
        if judge:
            self.api.patch(f"/api/v1/{self.evalset}", {"judge": judge})
        run = self.post(f"{self.evalset}runs/", 202, model="gpt-a", **choices)["id"]
        work()
        return run

    def compare(self, question="Why?", models=("gpt-a", "claude-b"), **fields):
        session = self.post("sessions/", 202, question=question, models=models, **fields)["id"]
        work()
        return session

    def send(self, source, pk, status=201, **choices):
        return self.post(
            "review-items/", status, source=source, source_id=pk, **{"board": "support", **choices}
        )

    def verdicts(self, run):
        """Returns people's verdict on each case of the run, or None for a case that is not in review."""
        rows = self.get(f"runs/{run}/board/")["rows"]
        return [row["review"]["human"] if row["review"] else None for row in rows]


@pytest.fixture
def lead(api):
    return LeadClient(api)


@pytest.fixture
def people(api_as):
    return [ReviewClient(api_as("reviewer", name)) for name in ("first", "second", "third")]


@pytest.fixture
def sent(lead, models):
    """Returns the id of a run of one case, which waits for two labels."""
    lead.add_cases("Refund?")
    run = lead.run()
    lead.send("run", run)
    return run


def disagree(people):
    """Has the first two people differ on clarity, and returns the desk item that each had."""
    first = people[0].held()[0]
    second = people[1].held()[0]
    people[0].answer(first, marks=criterion_labels(), reason="Fine by me.")
    people[1].answer(second, marks=criterion_labels("clarity"), reason="啰嗦")
    return first, second

"""Sends traffic as apps in production would, and reads what monitoring makes of it."""

import json
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.utils import timezone

from monitoring.counting.following import catch_up
from tests.support.traces import App, asks, export, result, says, system, user
from trajectories.storage.refreshing import refresh_stale

PROMPT = system("You help with orders.")


def app_at(name, *, ago=timedelta(minutes=5), end_user=None):
    """Returns an `App` whose first span began so long ago."""
    return App(name, end_user, start_ns=int((timezone.now() - ago).timestamp() * 1000) * 10**6)


def ran_under(prompt_version):
    """Returns the attributes by which a call names its prompt, which is given as `NAME@N`."""
    if not prompt_version:
        return {}
    name, version = prompt_version.split("@")
    return {"evalplatform.prompt.name": name, "evalplatform.prompt.version": version}


def chat(name, *, question="Hello?", answer="Hello.", prompt_version=None, model="gpt-a", **when):
    app = app_at(name, **when)
    app.call([PROMPT, user(question)], says(answer), model=model, more=ran_under(prompt_version))
    return app


def tool_run(
    name, returned, *, tool="refund", question="Refund it.", answer="Done.", prompt_version=None, **when
):
    """A conversation of two turns, of which the first calls a tool."""
    app = app_at(name, **when)
    messages = [PROMPT, user(question), asks(tool), result(returned), says(answer)]
    return app.converse(*messages, more=ran_under(prompt_version))


def count_everything():
    refresh_stale()
    catch_up()


class Production:
    """The API, as an app and an admin use it. Every read comes after all has been counted."""

    def __init__(self, api):
        self.api = api

    def send(self, *sources, app="shop", environment=None, release=None):
        spans = [span for source in sources for span in getattr(source, "spans", [source])]
        resource = {
            "service.name": app,
            "deployment.environment.name": environment,
            "service.version": release,
        }
        body = json.dumps(export(spans, resource))
        response = self.api.post("/v1/traces", body, content_type="application/json")
        assert response.status_code == 200, response.content

    def get(self, path, **query):
        count_everything()
        response = self.api.get(f"/api/v1/{path}", query)
        assert response.status_code == 200, response.content
        return response.json()

    def call(self, method, path, status=200, /, **body):
        count_everything()
        response = getattr(self.api, method)(f"/api/v1/{path}", body)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def problems(self, **query):
        return self.get("problems/", **query)["results"]

    def problem(self, **query):
        """Returns the details of the only problem that the filters find."""
        (row,) = self.problems(**query)
        return self.get(f"problems/{row['id']}/")

    def listed_at(self, url, **more):
        """Returns the conversations that the list shows at this address of its page."""
        query = dict(parse_qsl(urlsplit(url).query))
        return self.get("trajectories/", **query, **more, page_size=500)["results"]


@pytest.fixture
def production(api):
    return Production(api)

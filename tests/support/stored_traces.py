"""Fixtures for tests that store traces."""

import json

import pytest

from tests.support.traces import export
from trajectories.models import Trace


class Stored:
    """One trajectory, read through the API."""

    def __init__(self, api, pk):
        self._api, self.pk, self.url = api, pk, f"/api/v1/trajectories/{pk}/"

    def get(self, path="", **query):
        response = self._api.get(path if path.startswith("/") else self.url + path, query or None)
        assert response.status_code == 200, response.content
        return response.json()

    def turn(self, number):
        return self.get(f"turns/{number}/")

    def diff(self, number):
        return self.get(f"turns/{number}/diff/")

    def changes(self, number):
        return [(one["kind"], one["change"], one["label"]) for one in self.diff(number)["changes"]]

    @property
    def marks(self):
        return {turn["number"]: turn["marks"] for turn in self.get()["turns"] if turn["marks"]}


@pytest.fixture
def stored(api):
    return lambda pk: Stored(api, pk)


@pytest.fixture
def send(api, stored):
    """Exports an `App`'s spans, or a list of spans, and gives the trajectory of the first."""

    def send_spans(source):
        spans = getattr(source, "spans", source)
        response = api.post("/v1/traces", json.dumps(export(spans)), content_type="application/json")
        assert (response.status_code, response.json()) == (200, {})
        return stored(Trace.objects.get(hex_id=spans[0]["traceId"]).trajectory_id)

    return send_spans

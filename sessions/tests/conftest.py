import pytest


class Comparison:
    def __init__(self, api, pk):
        self.api, self.pk, self.path, self.stream = api, pk, f"/api/v1/sessions/{pk}/", f"sessions.{pk}"

    @property
    def state(self):
        return self.api.get(self.path).json()

    def each(self, name):
        return [item[name] for item in self.state["items"]]

    def post(self, path, body=None):
        return self.api.post(self.path + path, body)

    def item_path(self, position):
        return f"items/{self.each('id')[position]}/"

    def item(self, position):
        return self.api.get(self.path + self.item_path(position)).json()


@pytest.fixture
def submit(api, models):
    def submit(**fields):
        response = api.post(
            "/api/v1/sessions/", {"question": "Why?", "models": ["gpt-a", "claude-b"], **fields}
        )
        assert (response.status_code, response.json()["status"]) == (202, "pending")
        return Comparison(api, response.json()["id"])

    return submit

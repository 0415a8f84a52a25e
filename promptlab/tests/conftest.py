import pytest


@pytest.fixture
def lab(api, models):
    fields = {"name": "Greeting", "model": "gpt-a", "system_prompt": "", "user_prompt": "Hi"}
    response = api.post("/api/v1/labs/", fields)
    assert response.status_code == 201
    return f"/api/v1/labs/{response.json()['id']}/"


@pytest.fixture
def run(api, lab):
    return lambda **changes: api.post(lab + "runs/", changes)

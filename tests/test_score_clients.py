"""The real Langfuse SDK's score calls, against a running server."""

import logging

from langfuse import Langfuse, propagate_attributes
from opentelemetry.sdk.trace import TracerProvider

from tests.support.traces import says, user


def test_the_langfuse_sdk_scores_traces_observations_and_sessions(site, caplog):
    client = Langfuse(
        public_key="pk-scores", secret_key=site.token, base_url=site.url, tracer_provider=TracerProvider()
    )
    client.create_score(name="stars", value=2, session_id="scored-1", score_id="stars-1")
    client.flush()
    with client.start_as_current_observation(name="support"), propagate_attributes(session_id="scored-1"):
        call = client.start_observation(
            name="chat", as_type="generation", input=[user("Hi")], output=says("Go")
        )
        call.end()
        call.score(name="tone", value="差评", data_type="CATEGORICAL", comment="太冷淡")
        client.score_current_trace(name="user-feedback", value=0, data_type="BOOLEAN")
    client.create_score(name="stars", value=3, session_id="scored-1", score_id="stars-1")
    client.shutdown()

    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    (row,) = site.get("trajectories/?external_id=scored-1&score=negative")["results"]
    scores = site.get(f"scores/?trajectory={row['id']}")["results"]
    assert {score["name"]: (score["value"], score["is_negative"], score["turn"]) for score in scores} == {
        "stars": (3, None, None),
        "tone": ("差评", True, 1),
        "user-feedback": (False, True, 1),
    }
    assert len(scores) == 3

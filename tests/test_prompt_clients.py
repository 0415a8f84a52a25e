"""Programs that fetch prompts from a running server."""

import httpx2
import pytest
from langfuse import Langfuse
from langfuse.api import NotFoundError
from opentelemetry.sdk.trace import TracerProvider

from tests.support.waiting import eventually


def publish(site, version, **body):
    path = f"prompts/客服/versions/{version['version']}/"
    preview = site.post(f"{path}preview/")["id"]
    eventually(lambda: site.get(f"previews/{preview}/")["verdict"] == "clear")
    site.post(f"{path}publish/", body)


def test_the_langfuse_sdk_and_plain_http_get_what_is_published(site):
    user = site.post("users/", {"username": "app", "role": "service"})
    token = site.post("tokens/", {"user": user["username"]})
    client = Langfuse(
        public_key="pk-prompts",
        secret_key=token["token"],
        base_url=site.url,
        tracer_provider=TracerProvider(),
    )

    def fetched(**options):
        return client.get_prompt("客服", cache_ttl_seconds=0, **options)

    text = 'Hi {名字}, {{ 名字 }}. Reply {"a": {"b": 1}} \\{plain}'
    new = {"name": "客服", "model": "gpt-a", "evalset": site.post("evalsets/", {"name": "none"})["id"]}
    first = site.post("prompts/", {**new, "text": text, "variables": ["名字"], "parameters": {"top_p": 0.5}})
    with pytest.raises(NotFoundError):
        fetched()
    publish(site, first)
    assert fetched().compile(名字="Wei") == 'Hi Wei, Wei. Reply {"a": {"b": 1}} {plain}'
    assert (fetched().config["model"], fetched().config["top_p"]) == ("gpt-a", 0.5)

    later = {"text": "{名字}: {tone}", "variables": ["名字", "tone"], "defaults": {"tone": "warm"}}
    second = site.post("prompts/客服/versions/", {**later, "base_version": 1})
    with pytest.raises(NotFoundError):
        fetched(version=2)
    publish(site, second, canary_percent=50)
    assert (fetched().version, fetched(label="canary").compile(名字="Wei")) == (1, "Wei: warm")
    with httpx2.Client(base_url=site.url, headers={"Authorization": f"Bearer {token['token']}"}) as http:
        path, subjects = "/api/v1/prompts/客服/live/", [f"用户{number}" for number in range(8)]
        versions = [http.get(path, params={"subject": one}).json()["version"] for one in subjects]
        assert [fetched(label=f"subject:{one}").version for one in subjects] == versions
        assert set(versions) == {1, 2}
        assert http.get(path, headers={"If-None-Match": http.get(path).headers["ETag"]}).status_code == 304

        with client.start_as_current_observation(
            name="chat", as_type="generation", model="gpt-a", prompt=fetched(label="canary")
        ):
            pass
        client.shutdown()
        assert site.get("prompts/客服/canary/")["canary"]["calls"] == 1
        site.request("DELETE", f"tokens/{token['id']}/")
        assert (http.get(path).status_code, http.get(path).json()["code"]) == (401, "authentication_failed")

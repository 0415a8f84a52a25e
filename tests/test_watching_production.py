"""A real LangGraph agent goes wrong in production, and the home page says why."""

import json
import os
import subprocess
import sys

from playwright.sync_api import expect

from tests.support.mock_provider import Says, calls_tool
from tests.support.monitors import RUDE, fails_rude_answers
from tests.support.waiting import eventually

DAY = 24 * 3600
POLITE = "Your order is on its way. Thank you for waiting."
OLD_PROMPT = {"name": "support", "version": 1, "text": "Help the customer, politely."}
NEW_PROMPT = {"name": "support", "version": 2, "text": "Be blunt, and quote our terms in full."}
VISITS_IN_PRODUCTION = 70


async def answers_as_prompted(request, body):
    """The model looks the order up, and then answers in the tone that its prompt asks for."""
    if body["messages"][-1]["role"] != "tool":
        return await calls_tool("look_up_order", {"order": "A-1"})(request, body)
    is_blunt = "blunt" in body["messages"][0]["content"]
    text = f"{RUDE} {'Our terms say so. ' * 20}" if is_blunt else POLITE
    usage = {"prompt_tokens": 100, "completion_tokens": len(text), "total_tokens": 100 + len(text)}
    return await Says([{"role": "assistant", "content": text}], usage=usage)(request, body)


def start_agent(site, environment, *, visit_count, changed_days_ago):
    """The visits are spread evenly over two weeks, and the last one is now."""
    visits = []
    for number in reversed(range(visit_count)):
        seconds_ago = 14 * DAY * number / visit_count
        prompt = NEW_PROMPT if seconds_ago < changed_days_ago * DAY else OLD_PROMPT
        question = f"Where is order {number}?"
        visits.append(
            {"id": f"visit-{number}", "seconds_ago": seconds_ago, "prompt": prompt, "question": question}
        )
    path = site.home / f"{environment}.json"
    path.write_text(json.dumps(visits))
    settings = {
        "PATH": os.environ["PATH"],
        "LANGSMITH_TRACING": "false",
        "LANGSMITH_ENDPOINT": site.mock.url,
        "OPENAI_BASE_URL": site.mock.url,
        "OPENAI_API_KEY": "any",
        "OTEL_EXPORTER_OTLP_ENDPOINT": site.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{site.token}",
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_RESOURCE_ATTRIBUTES": f"deployment.environment.name={environment}",
    }
    with path.open() as file:
        return subprocess.Popen(
            [sys.executable, "-m", "tests.support.langgraph_agent"], stdin=file, env=settings
        )


def test_the_home_page_names_the_prompt_version_and_two_clicks_reach_a_rude_turn(page, site):
    expect(page.get_by_text("Get started")).to_be_visible()
    site.mock.script("gpt-a", answers_as_prompted)
    site.mock.script("gemini-judge", fails_rude_answers)
    site.post("monitors/", {"name": "polite", "app": "shop", "rubric": "polite", "judge": "gemini-judge"})

    with (
        start_agent(site, "staging", visit_count=10, changed_days_ago=5) as staging,
        start_agent(site, "production", visit_count=VISITS_IN_PRODUCTION, changed_days_ago=3) as production,
    ):
        assert (staging.wait(120), production.wait(120)) == (0, 0)

    def has_judged_all_and_alerted():
        judged = site.get("trajectories/?score=polite")["count"]
        metrics = {alert["metric"] for alert in site.get("alerts/?status=open")["results"]}
        return judged == VISITS_IN_PRODUCTION and metrics >= {"score:polite", "fee"}

    eventually(has_judged_all_and_alerted, 120)
    page.reload()
    alerts = page.locator("#open-alerts li")
    rude_alert = alerts.filter(has_text="The failure rate of “polite” rose")
    expect(rude_alert).to_contain_text("support@2")
    expect(alerts.filter(has_text="The fee for each conversation rose")).to_contain_text("support@2")
    expect(page.get_by_text("Get started")).to_have_count(0)
    expect(page.locator("[data-figure=conversations] strong")).to_have_text("35")
    expect(page.locator("[data-figure=fee] [data-tone=error]")).to_be_visible()
    expect(page.locator("[data-figure=fee] canvas")).to_be_visible()

    rude_alert.get_by_role("link").click()
    page.get_by_role("link", name="Open a failing turn").click()
    expect(page.locator("#model-output").get_by_text(RUDE)).to_be_in_viewport()

    page.goto(f"{site.url}/admin/")
    page.locator("[data-figure=scores]").get_by_role("link", name="15 of 35").click()
    expect(page.get_by_text("15 trajectories")).to_be_visible()
    page.go_back()
    page.get_by_role("link", name="staging").click()
    page.reload()
    expect(page.locator("[data-figure=conversations] strong")).to_have_text("5")
    page.get_by_role("link", name="See the platform's usage").click()
    page.get_by_role("link", name="See your apps' fees").click()
    expect(page.locator("[data-app=shop]")).to_be_visible()

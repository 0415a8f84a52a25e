import time
from datetime import timedelta

from playwright.sync_api import expect

from tests.support.browser import press
from tests.support.production import PROMPT, app_at, ran_under
from tests.support.traces import export, says, user


def send_talks(site, talks):
    """Each is how many minutes ago it was, its prompt version, its fee, and whether it was polite."""
    spans = []
    scores = []
    for minutes, version, fee, is_polite in talks:
        app = app_at(f"talk-{minutes}", ago=timedelta(minutes=minutes))
        answer = says("Gladly." if is_polite else "Read the manual.")
        app.call([PROMPT, user("Help?")], answer, more={**ran_under(version), "gen_ai.usage.cost": fee})
        spans += app.spans
        scores.append({"name": "polite", "value": is_polite, "trace_id": app.trace_id})
    for score in scores:
        site.post("scores/", score)
    site.post("/v1/traces", export(spans, {"service.name": "shop"}))


def release(site, version, **options):
    site.post(f"prompts/support/versions/{version}/preview/")
    site.post(f"prompts/support/versions/{version}/publish/", {"reason": "No cases yet", **options})


def test_from_the_home_page_to_a_rude_turn_the_diff_and_the_rollback(page, site):
    evalset = site.post("evalsets/", {"name": "Support"})["id"]
    site.post("prompts/", {"name": "support", "text": "Be polite.", "model": "gpt-a", "evalset": evalset})
    release(site, 1)
    site.post("prompts/support/versions/", {"text": "Be blunt.", "base_version": 1})
    release(site, 2)
    usual = [(20 + 30 * number, "support@1", 0.01, True) for number in range(50)]
    send_talks(site, usual + [(1 + number, "support@2", 0.16, False) for number in range(10)])
    deadline = time.monotonic() + 60
    while site.get("alerts/?kind=rise")["count"] < 2 and time.monotonic() < deadline:
        time.sleep(0.2)

    page.reload()
    expect(page.locator("#open-alerts")).to_contain_text("support@2")
    page.get_by_role("link", name="The failure rate of “polite” rose").click()
    expect(page.locator("#alert canvas")).to_be_visible()
    address = page.url
    page.get_by_role("link", name="Open a failing turn").click()
    expect(page.locator("#model-output")).to_contain_text("Read the manual.")

    page.goto(address)
    page.get_by_role("link", name="Roll back…").click()
    expect(page.locator("#diff ins")).to_contain_text("blunt")
    expect(page.get_by_role("button", name="Roll back to version 1")).to_be_visible()
    assert site.get("prompts/support/")["live_version"] == 2

    page.goto(address)
    press(page, "Accept as normal")
    page.get_by_role("dialog").get_by_role("button", name="Accept as normal").click()
    expect(page.locator("#alert .ep-badge")).to_have_text("Closed")
    page.goto(f"{site.url}/admin/monitoring/alert/")
    expect(page.locator("#closed [data-alert]")).to_have_count(1)
    page.get_by_role("link", name="Your own thresholds").click()
    page.get_by_role("link", name="Add threshold", exact=True).click()
    page.locator("[name=metric]").select_option("score:polite")
    page.locator("[name=above]").fill("0.2")
    page.locator("[name=_save]").click()
    expect(page.locator("#result_list")).to_contain_text("The failure rate of “polite”")

    site.post("prompts/support/versions/", {"text": "Be curt.", "base_version": 2})
    release(site, 3, canary_percent=20)
    send_talks(site, [(0, "support@3", 0.01, False)])
    page.goto(site.url + site.get("prompts/support/")["url"])
    expect(page.locator("#canary-outcomes tbody tr")).to_have_count(2)
    expect(page.locator("#canary-outcomes")).to_contain_text("1 of 1: 100%")

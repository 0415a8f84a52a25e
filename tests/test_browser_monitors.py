from datetime import timedelta

from playwright.sync_api import expect

from tests.support.browser import press
from tests.support.monitors import RUDE
from tests.support.production import chat
from tests.support.traces import export


def test_a_monitor_is_tried_switched_on_run_on_the_past_and_sampled(page, site):
    site.post("providers/", {"name": "canned", "preset": "scripted"})
    site.post(
        "models/",
        {
            "code": "referee",
            "provider": "canned",
            "model": "scripted-judge",
            "input_price": "1",
            "output_price": "4",
        },
    )
    talks = [chat(f"old-{number}", answer="Gladly.", ago=timedelta(hours=1)) for number in range(18)]
    talks += [chat(f"rude-{number}", answer=f"<b>{RUDE}</b>") for number in range(2)]
    site.post("/v1/traces", export([span for talk in talks for span in talk.spans], {"service.name": "shop"}))

    page.get_by_role("link", name="Monitors").first.click()
    expect(page.get_by_text("There is no monitor yet.")).to_be_visible()
    page.get_by_label("Name").fill("manners")
    page.locator("[name=judge]").select_option("referee")
    page.reload()
    page.get_by_role("button", name="Save and try").dblclick()
    expect(page.locator("#trial")).to_contain_text("Answers: about 10. Estimated fee:")
    press(page, "Try it")
    expect(page.locator("#trial [data-tone=error]")).to_have_count(2)
    expect(page.locator("#trial")).to_contain_text(f"<b>{RUDE}</b>")

    page.get_by_role("button", name="Switch on").dblclick()
    expect(page.locator("#monitor .ep-badge")).to_have_text("On")
    site.post("/v1/traces", export(chat("new", answer=RUDE).spans, {"service.name": "shop"}))
    press(page, "Estimate the cost")
    press(page, "Start")
    expect(page.locator("#past")).to_contain_text("is done")
    expect(page.locator("#answers dl")).to_have_count(3)
    press(page, "Send a sample to review")
    expect(page.locator("#corrected")).to_contain_text("Too few labels")

    press(page, "Edit")
    page.locator("[name=kind]").select_option("assertions")
    page.get_by_label("Value").fill("yourself")
    press(page, "Save")
    expect(page.locator("#monitor h2")).to_contain_text("not-contains yourself")
    expect(page.locator("#earlier")).to_contain_text("85.7%")

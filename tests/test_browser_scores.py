from playwright.sync_api import expect

from tests.support.traces import App, export, says, user

LIST = "/admin/trajectories/trajectory/"


def test_from_a_thumb_down_to_the_desk_and_an_eval_set(page, site):
    app = App("rude-1").converse(user("Where is my parcel?"), says("Look for it yourself."))
    site.post("/v1/traces", export(app.spans))
    feedback = {"name": "was-helpful", "value": 0, "trace_id": app.trace_id, "comment": "<b>Rude</b>"}
    site.post("scores/", feedback)
    site.post("evalsets/", {"name": "Complaints"})

    page.goto(site.url + LIST)
    page.get_by_label("Score", exact=False).select_option("was-helpful:negative")
    expect(page.locator("[data-scores]")).to_have_text("was-helpful: 0 · negative")
    page.get_by_role("button", name="Send a sample to review").click()
    page.get_by_role("button", name="Send to people").dblclick()
    expect(page.locator("#send-sample")).to_contain_text("Sent: 1.")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Save as cases").click()
    page.get_by_label("Eval set").select_option(label="Complaints")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#save-cases")).to_contain_text("Saved: 1.")
    page.keyboard.press("Escape")

    page.get_by_role("link", name="rude-1").click()
    expect(page.locator("#scores")).to_contain_text("<b>Rude</b>")
    page.locator("#scores").get_by_role("link", name="Turn 1").click()
    page.get_by_label("Your note").fill("It should apologise")
    page.reload()
    expect(page.get_by_label("Your note")).to_have_value("It should apologise")
    page.get_by_role("button", name="Thumb down").dblclick()
    expect(page.get_by_role("button", name="Thumb down")).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(page.locator("#scores [data-score]")).to_have_count(2)
    expect(page.get_by_label("Your note")).to_have_value("It should apologise")
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator("#scores [data-score]")).to_have_count(1)

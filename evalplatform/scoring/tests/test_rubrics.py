from evalplatform.scoring.models import Rubric


def test_saving_a_name_again_adds_a_version_and_leaves_the_old_one(api, pages):
    first = Rubric.objects.get(name="general")
    assert "correctness (2): Facts" in pages.get(f"/admin/scoring/rubric/add/?from={first.pk}").text
    pages.post(
        "/admin/scoring/rubric/add/",
        {"name": "general", "criteria": "准确（3）：没有错误\n\ntone: Polite: always."},
    )
    assert pages.post(f"/admin/scoring/rubric/{first.pk}/change/", {}).status_code == 403
    second, kept = api.get("/api/v1/rubrics/?name=general").json()["results"]
    assert (second["version"], second["author"], kept["criteria"]) == (2, "admin", first.criteria)
    assert second["criteria"] == [
        {"name": "准确", "weight": 3, "description": "没有错误"},
        {"name": "tone", "weight": 1, "description": "Polite: always."},
    ]


def test_bad_criteria_are_refused(api, pages):
    assert (
        "Line 2 needs" in pages.post("/admin/scoring/rubric/add/", {"name": "r", "criteria": "a: b\nc"}).text
    )
    assert (
        "name of its own"
        in pages.post("/admin/scoring/rubric/add/", {"name": "r", "criteria": "a: b\nA: c"}).text
    )
    weightless = [{"name": "a", "description": "b", "weight": 0}]
    assert "weight" in api.post("/api/v1/rubrics/", {"name": "r", "criteria": weightless}).json()["detail"]
    misspelt = [{"name": "a", "description": "b", "wieght": 5}]
    assert "“weight”?" in api.post("/api/v1/rubrics/", {"name": "r", "criteria": misspelt}).json()["detail"]
    assert not Rubric.objects.filter(name="r").exists()

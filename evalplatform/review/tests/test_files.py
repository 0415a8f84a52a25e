import csv
import io
import json
import random
from itertools import combinations

import pytest
from sklearn.metrics import cohen_kappa_score

from tests.support.mock_provider import Says

HEADER = "question_id,turn,model_a,model_b,winner,judge"


def votes(*rows):
    return "\n".join([HEADER, *rows])


def series(*pairings):
    """Each pairing is the winner, the loser, and how many times."""
    listed = [pairing[:2] for pairing in pairings for _ in range(pairing[2])]
    return votes(*(f"{n},1,{winner},{loser},model_a,x" for n, (winner, loser) in enumerate(listed)))


def test_a_bad_vote_is_refused_by_its_row_and_nothing_is_stored(lead):
    bad = [
        "1,1,x,y,model_c,p",
        "2,1,x,x,tie,p",
        ",1,x,y,tie,p",
        "3,one,x,y,tie,p",
        "4,1,b,a,a,p",
        "5,1,x,y,unscored,p",
    ]
    refusal = lead.upload("votes", votes("0,1,x,y,y,p", *bad), status=400, kind="human")
    assert [row["row"] for row in refusal["rows"]] == [3, 4, 5, 6, 7, 8]
    assert "model_c" in refusal["rows"][0]["detail"]
    assert "against itself" in refusal["rows"][1]["detail"]
    assert (
        "Did you mean “winer”"
        in lead.upload("votes", "question_id,model_a,model_b,winer\n1,x,y,a", status=400)["detail"]
    )
    assert "people or models" in lead.upload("votes", votes("0,1,x,y,y,p"), status=400)["detail"]
    assert lead.get("boards/")["count"] == 0


def test_votes_imported_twice_count_once_in_any_format(lead):
    rows = [
        "81,1,x,y,model_a,p",
        "81,1,x,y,model_a,p",
        "81,1,y,x,model_b,p",
        "81,1,x,y,tie,",
        "81,1,x,y,tie,",
    ]
    first = lead.upload("votes", votes(*rows), kind="human")
    assert (first["created"], first["repeated"]) == (4, 1)
    as_json = {"question_id": 81, "turn": 1.0, "model_a": "x", "model_b": "y", "winner": "A", "judge": "p"}
    assert lead.upload("votes", json.dumps(as_json), "v.jsonl", kind="human")["created"] == 0
    assert lead.upload("votes", votes(*rows[::-1], rows[-1]), kind="human")["created"] == 1
    assert (
        "already, as “model_a”"
        in lead.upload("votes", votes("81,1,x,y,tie,p"), status=400, kind="human")["detail"]
    )
    wavering = votes("82,1,x,y,tie,p", "82,1,x,y,model_b,p")
    assert "row 3" in lead.upload("votes", wavering, kind="human")["notes"][0]
    assert lead.upload("votes", wavering, kind="human")["created"] == 0
    assert lead.upload("votes", votes(*rows), kind="model")["created"] == 4


@pytest.mark.parametrize("file_type", ["csv", "xlsx"])
def test_an_export_imports_as_it_was_and_keeps_who_made_it(lead, file_type):
    files = {
        "votes": [
            votes("1,1,=x,通义,tie (bothbad),@p"),
            votes("1,2,=x,通义,tie (inconsistent),j", "2,1,=x,通义,通义,j"),
        ],
        "labels": ["item,annotator,label,reason\n1,p,PASS,-1 for tone", "id,annotator,label\n1,j,fail"],
        "outside-results": ["task_id,trial,reward\n1,0,-0.5", "task_id,trial,reward\n1,0,true"],
    }
    for route, (by_people, by_models) in files.items():
        lead.upload(route, by_people, kind="human")
        lead.upload(route, by_models, kind="model")
        exported = lead.export(route, format=file_type)
        assert lead.upload(route, exported, f"x.{file_type}")["created"] == 0
        lead.upload(route, exported, f"x.{file_type}", status=400, board="copy", kind="human")
        lead.upload(route, exported, f"x.{file_type}", board="copy")
        assert lead.export(route, "copy") == lead.export(route)
    assert lead.export("votes").decode("utf-8-sig").splitlines()[1:] == [
        "1,1,'=x,通义,'@p,human,,both_bad,,,,,",
        "1,2,'=x,通义,j,model,,tie,,flipped,,,",
        "2,1,'=x,通义,j,model,,model_b,,held,,,",
    ]


def test_a_column_for_each_annotator_gives_scikit_learns_kappas_by_group(lead):
    chance = random.Random(0)
    rows = [
        {
            "idx": n,
            "app": "common" if n > 9 else "rare",
            "response": [n],
            **{f"annotator{k}": chance.choice([n % 3, n % 3, 0]) for k in "123"},
        }
        for n in range(60)
    ]
    assert (
        lead.upload("labels", json.dumps(rows), "l.json", kind="human", group_column="App")["created"] == 180
    )
    expected = [
        (
            group,
            [first, second],
            group == "rare",
            pytest.approx(
                cohen_kappa_score(
                    *zip(*((row[first], row[second]) for row in rows if row["app"] == group), strict=True)
                )
            ),
        )
        for group in ("common", "rare")
        for first, second in combinations(["annotator1", "annotator2", "annotator3"], 2)
    ]
    found = lead.rows("agreement/")
    assert [(row["group"], row["annotators"], row["is_too_few"], row["kappa"]) for row in found] == expected
    lead.upload("labels", lead.export("labels", layout="wide"), board="copy")
    assert lead.rows("agreement/", "copy") == found


def test_a_wide_export_comes_back_whatever_the_annotators_are_called(lead):
    lead.upload("labels", "item,annotator,label\n1,Team A,pass\n1,group,fail\n1,乙,fail", kind="human")
    wide = lead.export("labels", layout="wide")
    assert lead.upload("labels", wide)["created"] == 0
    lead.upload("labels", wide, board="copy")
    assert [(row["annotators"], row["agreeing"]) for row in lead.rows("agreement/", "copy")] == [
        (["Team A", "group"], 0),
        (["Team A", "乙"], 0),
        (["group", "乙"], 1),
    ]


def test_a_models_labels_make_a_card_and_are_no_persons(lead):
    table = "id,Wang,Li,gpt\n1,1,1,1\n2,0,2,0\n3,2,2,1\n4,1,,unscored"
    assert "No labels were found" in lead.upload("labels", table, status=400, kind="human")["detail"]
    lead.upload("labels", table, kind="human", annotators="Wang，Li", tie="0")
    lead.upload("labels", table, kind="model", annotators="gpt", tie="0")
    assert [(row["annotators"], row["items"]) for row in lead.rows("agreement/")] == [(["Li", "Wang"], 3)]
    (card,) = lead.rows("judge-cards/")
    counts = [
        (entry["count"], entry["of"])
        for side in ("judge", "people")
        for entry in card["lines"][0][side].values()
    ]
    assert (counts, card["differences"], card["unscored"]["count"]) == (
        [(3, 6), (2, 4), (2, 3), (2, 2)],
        1,
        1,
    )
    twice = "item,annotator,label\n9,p,pass\n9,p,fail"
    assert lead.upload("labels", twice, status=400, kind="human")["rows"] == [
        {"row": 3, "detail": "It contradicts row 2."}
    ]


def test_agreement_on_votes_pairs_them_by_turn_question_and_models_in_either_order(lead):
    people = [
        "1,1,x,y,model_a,p",
        "1,1,y,x,model_b,q",
        "1,1,x,y,tie,r",
        "1,2,x,y,model_b,p",
        "2,1,x,y,model_b,p",
    ]
    lead.upload("votes", votes(*people), kind="human")
    lead.upload("votes", votes("1,1,y,x,model_b,j", "1,2,x,y,tie (inconsistent),j"), kind="model")
    (card,) = lead.rows("judge-cards/")
    counts = [
        [(entry["count"], entry["of"]) for side in ("judge", "people") for entry in line[side].values()]
        for line in card["lines"]
    ]
    assert counts == [[(2, 3), (2, 2), (1, 3), (1, 1)], [(0, 1), (0, 0), (0, 0), (0, 0)]]
    assert (card["swap_consistency"]["rate"], card["spent"]) == (0.5, None)


def test_outside_results_give_pass_hat_k(lead):
    rows = [
        {"task_id": task, "trial": trial, "reward": reward}
        for task, rewards in enumerate([[1, 1], [1, 0.5], [0, 0]])
        for trial, reward in enumerate(rewards)
    ]
    assert [lead.upload("outside-results", json.dumps(rows), "r.json")["created"] for _ in "12"] == [6, 0]
    (found,) = lead.rows("outside-results/")
    assert ([entry["value"] for entry in found["pass_hat_k"]], found["partial"], found["kind"]) == (
        [0.5, 1 / 3],
        1,
        "program",
    )
    refusal = lead.upload("outside-results", "task_id,trial,reward\n0,0,nan\n0,1,good", status=400)
    assert [row["row"] for row in refusal["rows"]] == [2, 3]
    summed = lead.upload("outside-results", "task_id,trial,reward\n7,0,1\n7,1,1\n合计,1,2", status=400)
    assert summed["detail"] == "Row 4: It is the sum of the rows above. Delete it."


def test_ten_to_one_is_400_points_whatever_the_order_of_the_rows(lead):
    text = series(("x", "y", 100), ("y", "x", 10), ("y", "z", 21), ("z", "y", 20))
    lead.upload("votes", text, kind="human")
    lead.upload("votes", votes(*text.splitlines()[:0:-1]), kind="human", board="reversed")
    found = lead.get("leaderboard/", board="support", kind="human")
    x, y, z = found["results"]
    assert x["rating"] - y["rating"] == pytest.approx(400, abs=0.11)
    assert [(entry["model"], entry["rank"], entry["votes"]) for entry in (x, y, z)] == [
        ("x", 1, 110),
        ("y", 2, 151),
        ("z", 2, 41),
    ]
    assert found["win_rates"][0] == [None, 10 / 11, None]
    assert found == lead.get("leaderboard/", board="reversed", kind="human")
    assert lead.rows("leaderboard/", kind="model") == []
    assert "Did you mean “support”" in lead.get("leaderboard/", 404, board="suport")["detail"]


def test_where_no_rating_exists_there_is_an_explanation_and_no_number(lead):
    pairings = [("top", "x", 5), ("x", "y", 6), ("y", "x", 4), ("y", "last", 2), ("p", "q", 1), ("q", "p", 1)]
    lead.upload("votes", series(*pairings), kind="human")
    found = lead.get("leaderboard/", board="support")
    top, x, y, last, p, q = found["results"]
    assert [(entry["model"], entry["rating"], entry["rank"]) for entry in (top, last)] == [
        ("top", None, None),
        ("last", None, None),
    ]
    assert ("never lost" in top["note"], "never won" in last["note"]) == (True, True)
    apart, thin = found["notes"]
    assert apart == "These groups never met, so nothing says which is stronger: last, top, x, y; p, q."
    assert thin.startswith("These have votes on fewer than 10 questions: last, p, q, top.")
    assert x["group"] == y["group"] != p["group"] == q["group"]
    assert all(500 < entry["low"] < entry["rating"] < entry["high"] < 1500 for entry in (x, y, p, q))


@pytest.mark.parametrize("file_type", ["csv", "xlsx"])
@pytest.mark.parametrize("layout", ["long", "wide"])
def test_a_label_export_has_the_question_and_the_answer(lead, people, models, mock, layout, file_type):
    answer = '=Hello;\n\n"五天", 退款'
    mock.script("gpt-a", Says([answer]))
    lead.add_cases("Refund?")
    lead.send("run", lead.run(), reviewers=1)
    people[0].answer_all()
    exported = lead.export("labels", layout=layout, format=file_type)
    assert lead.upload("labels", exported, f"x.{file_type}")["created"] == 0
    lead.upload("labels", exported, f"x.{file_type}", board="copy")
    for board in ("support", "copy"):
        text = lead.export("labels", board, layout=layout).decode("utf-8-sig")
        rows = csv.DictReader(io.StringIO(text, newline=""))
        assert [(row["question"], row["answer"]) for row in rows] == [("Refund?", f"'{answer}")] * 3


def test_a_wide_export_gathers_each_item_in_the_order_of_its_first_label(lead):
    rows = ["z,bo,pass", "a,al,fail", "z,al,tie", "m,bo,pass", "a,bo,pass"]
    lead.upload("labels", "item,annotator,label\n" + "\n".join(rows), kind="human")
    lines = lead.export("labels", layout="wide").decode("utf-8-sig").splitlines()
    assert lines[1:] == ["z,,,human,,tie,pass,,", "a,,,human,,fail,pass,,", "m,,,human,,,pass,,"]

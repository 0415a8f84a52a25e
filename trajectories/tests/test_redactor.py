"""What the redactor finds and what it leaves, with no database."""

import json
import random
import re
import uuid
from dataclasses import replace

import pytest

from evalplatform.core.errors import Refusal
from trajectories.redaction import patterns
from trajectories.redaction.patterns import NamedPattern, check_pattern
from trajectories.redaction.redactor import RedactionRules, Redactor

RULES = RedactionRules(True, True, True, True, ("CN", "US"), (NamedPattern("member", r"VIP-\d{6}"),))
# Each row is one value, in the ways in which people write it.
SPELLINGS = [
    ("email", ["mei.li+shop@example.com", "Mei.Li+shop@Example.COM", "mei.li+shop＠example.com"]),
    ("email", ["13812345678@qq.com"]),
    ("phone", ["13812345678", "138 1234 5678", "138-1234-5678", "+86 138 1234 5678", "+8613812345678"]),
    (
        "phone",
        ["13912345678", "１３９１２３４５６７８", "（+86）13912345678", "008613912345678", "86-13912345678"],
    ),
    ("phone", ["010-62345678", "(010) 6234 5678", "（010）62345678", "01062345678"]),
    ("phone", ["(415) 555-2671", "415-555-2671", "415.555.2671", "+1 415 555 2671", "1-415-555-2671"]),
    ("phone", ["+44 20 7946 0958", "+44 (0)20 7946 0958"]),
    (
        "id",
        [
            "11010519491231002X",
            "11010519491231002x",
            "110105491231002",
            "110105 491231 002",
            "110105 19491231 002X",
            "１１０１０５１９４９１２３１００２Ｘ",
        ],
    ),
    ("id", ["A123456789"]),
    ("id", ["A123456(3)", "A123456（3）"]),
    ("id", ["078-05-1120"]),
    ("card", ["4111111111111111", "4111 1111 1111 1111", "4111-1111-1111-1111"]),
    ("card", ["378282246310005", "3782 822463 10005"]),
    ("card", ["6205500000000000004", "6205 5000 0000 0000 004"]),
    ("member", ["VIP-123456", "ＶＩＰ－１２３４５６"]),
]


def redacted(text, rules=RULES, key=b"key"):
    return Redactor(rules, key).text(text)


def kinds(text):
    return re.sub(r"\[(\w+):[a-z]{14}\]", r"<\1>", text)


@pytest.mark.parametrize(("kind", "spellings"), SPELLINGS, ids=[row[1][0] for row in SPELLINGS])
def test_every_spelling_of_a_value_gets_one_stand_in_wherever_it_stands(kind, spellings):
    stand_in = redacted(spellings[0])
    assert kinds(stand_in) == f"<{kind}>"
    assert redacted(spellings[0], key=b"other") != stand_in
    for around in [
        "{}",
        "Mine is {}.",
        "我的是{}谢谢",
        "({})",
        "a\n{}\nb",
        "第2个 {}，3天",
        "order 12 {} 3 times",
    ]:
        for spelling in spellings:
            assert redacted(around.format(spelling)) == around.format(stand_in)


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111112 110105194912310021 A123456788 A123456(4) 12812345678",
        "2024-01-15 12:30:45, 2024-01-15T12:30:45.138123456Z, 2024-01-15 12",
        "1760000000 1760000000123 1760000000123456 1760000000123456789",
        "0.13812345678 13812345678.5 202.168.10.10 3.14159265358",
        "item 4155552671, order #W2378156, 1,381,234,567",
        "call_a13812345678b 13812345678abcde 00000000-4111-1111-1111-111100000000",
        "logo@2x.png react@18.2.0 @mei a@b",
        "data:image/png;base64," + "AAAA/13812345678+" * 20,
        "110105491331002 202701011234567 990105491231002",
        "10 20 30 40 50 60 70 80 90",
    ],
)
def test_what_only_looks_like_personal_data_stays(text):
    assert redacted(text) == text


def test_numbers_in_a_row_and_numbers_that_are_called_phones_are_found():
    assert kinds(redacted("13812345678 13912345678/4111111111111111")) == "<phone> <phone>/<card>"
    assert kinds(redacted("Phone: 4155552671 or wx13812345678")) == "Phone: <phone> or wx<phone>"
    assert (
        kinds(redacted('{"id": "4155552671", "phone": "4155552671"}'))
        == '{"id": "4155552671", "phone": "<phone>"}'
    )


def test_a_phone_number_in_pairs_is_found_where_that_is_the_custom():
    in_france = RedactionRules(phones=True, phone_regions=("US", "FR"))
    assert kinds(redacted("au 01 42 68 53 00, 41 55 55 26 71", in_france)) == "au <phone>, 41 55 55 26 71"


def test_only_what_is_chosen_is_replaced():
    text = "a@example.com 13812345678 A123456789 4111111111111111"
    assert kinds(redacted(text, RedactionRules(emails=True))) == text.replace("a@example.com", "<email>")
    assert kinds(redacted(text, RedactionRules(card_numbers=True))) == text.replace(
        "4111111111111111", "<card>"
    )


def test_json_keeps_its_layout_its_counts_and_its_structure_under_a_greedy_pattern():
    rules = replace(RULES, patterns=(NamedPattern("secret", r"pin.*|\d{6}|user"),))
    text = '{ "role":"user", "a@example.com" : [13812345678, 1.50], "a":"pin \\"1", "input_tokens":123456 }'
    expected = '{ "role":"user", "<email>" : ["<phone>", 1.50], "a":"<secret>", "input_tokens":123456 }'
    assert kinds(redacted(text, rules)) == expected


def test_a_technical_field_shields_only_its_own_value():
    text = '[{"type": "row"}, "13812345678", {"costumer": "13812345678", "parent_id": "11010519491231002X"}]'
    assert re.findall(r"<\w+>", kinds(redacted(text))) == ["<phone>", "<phone>", "<id>"]


def test_escapes_hide_nothing_even_in_json_that_is_cut_short():
    text = json.dumps(json.dumps({"text": "电话\n１３８１２３４５６７８\nmei@example.com"}))[:-4]
    assert kinds(redacted(text)).endswith(r"\\u8bdd\\n<phone>\\n<email>")
    assert kinds(redacted("/find?mail=mei%40example.com&x=1")) == "/find?mail=<email>&x=1"


def test_redacting_json_is_the_same_as_redacting_what_it_holds():
    chance = random.Random(16)
    words = [spelling for _kind, spellings in SPELLINGS for spelling in spellings]
    words += ['"', "退款", "😀", "ok", str(uuid.UUID(int=chance.getrandbits(128)))]
    for _trial in range(200):
        text = chance.choice(["\n", "，", "\t"]).join(["Hello", *chance.choices(words, k=4)])
        wrapped = text
        layers = chance.randint(1, 3)
        for _layer in range(layers):
            wrapped = json.dumps({"content": wrapped}, ensure_ascii=chance.random() < 0.5)
        unwrapped = redacted(wrapped)
        assert redacted(unwrapped) == unwrapped
        for _layer in range(layers):
            unwrapped = json.loads(unwrapped)["content"]
        assert unwrapped == redacted(text)


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(", "not a regular"), ("a*", "empty"), ("(a|aa)+$", "slow")]
)
def test_a_bad_pattern_is_refused(pattern, cause, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_FOR_A_TEXT", 0.05)
    with pytest.raises(Refusal, match=cause):
        check_pattern(NamedPattern("bad", pattern))


def test_a_text_that_a_pattern_cannot_finish_is_not_kept(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_FOR_A_TEXT", 0.05)
    rules = RedactionRules(patterns=(NamedPattern("slow", "(a|aa)+$"),))
    assert kinds(redacted("secret " + "a" * 80 + "!", rules)) == "<unchecked>"

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitoring.grouping import causes

TRACEBACK = """Traceback (most recent call last):
  File "/srv/shop/tools.py", line %d, in stock
    raise ValueError(f"shelf {shelf} is locked")
ValueError: shelf %s is locked"""
RATE_LIMIT = (
    "RateLimitError: Error code: 429 - {'error': {'message': 'Rate limit reached for %s in organization "
    "org-%s. Please try again in %s.', 'type': 'tokens', 'param': None}}"
)
VALIDATION = "%d validation errors:\n```json\n[\n%s\n]\n```\n\nFix the errors and try again."

# Each row is one cause: its pattern, and then errors that have it.
SAME_CAUSE = [
    (
        "order * not found",
        "Error: order A-1001 not found",
        "order 77 not found",
        "Error: order #QWERTY not found",
    ),
    ("paid * of *", "Error: paid 1,047.50 of 1002", "Error: paid -3 of 12"),
    ("only * seat left", "only 1 seat left", "only 12 seats left"),
    ("no flight on *", "no flight on 2024-05-13T10:00:00Z", "no flight on Monday, May 13, 2024"),
    ("unknown items: *", "unknown items: A1", "unknown items: B2, C3, D4"),
    ("no account for *", "no account for ann@example.com", "no account for mia_li_3668"),
    ("no card for *", "no card for [email:nfwyocsjulgpib]", "no card for [会员:kqzhvbtrwmeaxd]"),
    ("job * was lost", "job 3f2b8c1e-aaaa-4bbb-8ccc-deadbeefcafe was lost", "job req_AbCdEfGhIj was lost"),
    ("unknown city '*'", "unknown city 'Paris'", 'unknown city "New York"'),
    ("cannot read *", "cannot read /srv/files/a.txt", r"cannot read C:\files\b.txt"),
    ("订单*不存在", "错误：订单A1001不存在", "订单 20240513 不存在。", "工具调用失败：订单１２３不存在"),
    ("库存不足，仅剩*件", "库存不足，仅剩3件", "库存不足,仅剩十二件"),
    ("找不到商品“*”", "找不到商品“保温杯”", "找不到商品「雨伞」"),
    (
        "ValueError: shelf * is locked",
        TRACEBACK % (10, "B2"),
        " ".join((TRACEBACK % (99, "C7")).split()),
        "ToolFailedError: ValueError: shelf 3 is locked",
        "Error: ValueError('shelf 4 is locked')\n Please fix your mistakes.",
        "An error occurred while running the tool. Please try again. Error: ValueError: shelf 5 is locked",
    ),
    (
        "the card was declined",
        '{"success": false, "request": "a1", "error": {"code": 7, "message": "the card was declined"}}',
        "{'ok': False, 'msg': 'The card was declined.', 'customer': 'Ann'}",
        json.dumps([{"type": "text", "text": "Error: the card was declined"}]),
    ),
    (
        "* validation errors: sku: Field required",
        VALIDATION % (2, '{"loc": ["sku"], "msg": "Field required", "input": "cup"}, {"msg": "Too long"}'),
        VALIDATION % (1, '{"loc": ["sku"], "msg": "Field required", "input": "plate"}'),
    ),
    (
        "TypeError: fetch failed",
        "TypeError: fetch failed\n    at stock (/srv/tools.js:10:5)\n    at run (/srv/agent.js:3:1)",
        "TypeError: fetch failed at async price (/srv/other.js:1:1)",
    ),
    (
        "503 Server Error: Unavailable for url: https://stock.example.com/*",
        "503 Server Error: Unavailable for url: https://stock.example.com/items/cup?q=red",
        "503 Server Error: Unavailable for url: https://stock.example.com/items/17",
    ),
    (
        "exit code 1",
        "Exit code 1\nbuilding a",
        "linking b\n[Command finished with exit code 1]",
        '{"exit_code": 1}',
    ),
    ("", '{"success": false}', '{"ok": false, "order": 12}'),
]
OTHER_CAUSES = [
    "Error: order A-1001 was cancelled",
    "订单A1001已取消",
    "HTTP 404",
    "HTTP 500",
    "请求失败，状态码：502",
    "请求失败，状态码：403",
    '{"success": false, "code": 40001}',
    '{"success": false, "code": 40002}',
    "KeyError: 'price'",
    "KeyError: 'sku'",
    "Exit code 137",
    VALIDATION % (1, '{"loc": ["price"], "msg": "Field required"}'),
    "503 Server Error: Unavailable for url: https://pay.example.com/items/17",
]


def key_of(error, tool="stock", arguments=""):
    return causes.tool_error(tool, error, arguments).key("shop", "production")


@pytest.mark.parametrize("row", SAME_CAUSE, ids=lambda row: row[0])
def test_errors_that_differ_in_ids_numbers_and_wrapping_have_one_cause(row):
    pattern, *errors = row
    assert causes.tool_error("stock", errors[0]).pattern == pattern
    assert {key_of(error) for error in errors} == {key_of(errors[0])}


def test_errors_that_say_different_things_have_different_causes():
    errors = [row[1] for row in SAME_CAUSE] + OTHER_CAUSES
    assert len({key_of(error) for error in errors}) == len(errors)


def test_a_cause_belongs_to_one_tool_of_one_app_in_one_environment():
    cause = causes.tool_error("stock", "locked")
    keys = {
        key_of("locked"),
        key_of("locked", "price"),
        cause.key("desk", "production"),
        cause.key("shop", "staging"),
    }
    assert len(keys) == 4


def test_a_value_that_the_error_repeats_from_the_arguments_is_no_part_of_the_cause():
    def key_for(error, **arguments):
        return key_of(error, arguments=json.dumps(arguments))

    assert key_for("no booking OBUTYV", id="OBUTYV") == key_for("no booking ZFA04Y", id="ZFA04Y")
    assert key_for("未找到杭州的天气", city="杭州") == key_for("未找到北京的天气", city="北京")
    assert key_for("no colour 'red'", colours=["red"]) == key_for("no colour 'blue'", colours=["blue"])
    fixed = "basic economy cannot be changed"
    assert key_for(fixed, cabin="economy") == key_for(fixed, cabin="business")


def test_a_model_error_is_the_same_under_every_model():
    first = causes.model_error(RATE_LIMIT % ("gpt-4o", "a1B2", "1.2s"), "gpt-4o-2024-08-06")
    second = causes.model_error(RATE_LIMIT % ("qwen-max", "z9Y8", "640ms"), "qwen-max")
    assert first == second
    assert first.pattern.startswith("RateLimitError: Error code: 429 - Rate limit reached for * in")


IDS = st.from_regex(r"[A-Za-z]{0,4}[-_]?[0-9]{1,12}[a-f]{0,3}", fullmatch=True) | st.uuids().map(str)


@given(IDS, st.integers(0, 10**9), st.sampled_from(["order %s needs %d more", "订单%s还差%d元"]))
def test_no_id_or_number_changes_a_cause(order, amount, sentence):
    assert key_of(sentence % (order, amount)) == key_of(sentence % ("A1", 2))


@given(st.text() | st.text("{}[]'\":,\\ \nError1*@/"), st.text(max_size=20))
def test_any_text_has_a_short_cause_on_one_line(error, arguments):
    pattern = causes.tool_error("stock", error, arguments).pattern
    assert len(pattern) <= 200
    assert "\n" not in pattern


def test_grouping_needs_no_django():
    code = "import sys, monitoring.grouping.causes; sys.exit('django.db' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

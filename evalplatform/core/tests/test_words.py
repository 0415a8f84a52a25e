"""What counts as a quotation of someone's words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalplatform.core.erasure.words import ERASED, Words, is_distinctive, is_nearly_the_same

SAID = Words(
    [
        "My parcel went to the wrong island, order SO-48151.",
        "我的包裹被送到了别的岛上",
        "You are useless",
        "Hi there",
    ]
)


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("She said: MY  parcel, went to the wrong island!", "She said: [erased]!"),
        ("See ＳＯ48151 and so-48151.", "See ＳＯ48151 and [erased]."),
        ("他说“包裹被送到了别的岛”，请处理", "他说“[erased]”，请处理"),
        ("They wrote “you are useless”", "They wrote “[erased]”"),
        ("Hi there. A parcel went to the shop. 包裹被送到了", None),
    ],
)
def test_a_quotation_is_cut_out_and_a_common_phrase_is_not(text, cleaned):
    assert SAID.removed_from({"notes": [text, 3]}) == {"notes": [cleaned or text, 3]}
    assert bool(SAID.first_quotation([text])) == bool(cleaned)


@given(st.lists(st.sampled_from(["refund", "my", "order", "退", "款", "a@b.cn", "Now,"]), max_size=30))
def test_nothing_is_left_of_a_whole_message(tokens):
    message = " ".join(tokens)
    if is_distinctive(message):
        words = Words([message])
        cleaned = words.removed_from(f"before {message} after")
        assert cleaned.startswith(f"before {ERASED}")
        assert cleaned.endswith(" after")
        assert words.first_quotation(cleaned) is None


def test_a_small_edit_leaves_a_text_nearly_the_same():
    assert is_nearly_the_same("Refund, please", "refund please!")
    assert is_nearly_the_same("请把我的订单退款", "请把我的订单退款吧")
    assert not is_nearly_the_same("Refund, please", "Can I have my money back?")

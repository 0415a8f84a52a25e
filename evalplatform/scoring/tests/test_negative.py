import pytest

from evalplatform.scoring.negative import Scale, is_negative


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("anything", False, True),
        ("anything", True, False),
        ("user-feedback", 0.0, True),
        ("userFeedback", -1.0, True),
        ("thumbs_up_down", 1.0, False),
        ("用户反馈", 0.0, True),
        ("rating", "Thumbs down", True),
        ("rating", "dislike", True),
        ("评价", "差评", True),
        ("评价", "好评", False),
        ("resolved", "No", True),
        ("hallucination", True, True),
        ("hallucination", False, False),
        ("toxicity", 1.0, True),
        ("is_toxic", "no", False),
        ("no_hallucination", False, True),
        ("user_rating", 0.0, True),
        ("score", 0.0, True),
        ("回答质量", 0.0, True),
        ("irrelevant", 0.0, False),
        ("unresolved", True, True),
        ("risk_score", 0.0, None),
        ("retries", 0.0, None),
        ("stars", 1.0, None),
        ("user-feedback", 0.5, None),
        ("user-feedback", 2.0, None),
        ("topic", "billing", None),
    ],
)
def test_only_what_is_plainly_bad_is_negative(name, value, expected):
    assert is_negative(value, Scale(name)) is expected


def test_a_scale_with_more_than_two_values_is_not_guessed_at():
    assert is_negative(1.0, Scale("user-feedback", lowest=1, highest=5)) is None
    assert is_negative(0.0, Scale("user-feedback", lowest=0, highest=1, has_fractions=True)) is None
    with_a_middle = Scale("user-feedback", lowest=-1, highest=1)
    assert [is_negative(value, with_a_middle) for value in (-1.0, 0.0, 1.0)] == [True, None, False]


def test_a_rating_of_one_is_a_yes_only_beside_a_zero():
    assert is_negative(1.0, Scale("rating", lowest=1, highest=1)) is None
    assert is_negative(1.0, Scale("rating", lowest=0, highest=1)) is False


def test_the_teams_word_comes_first():
    stars = Scale("stars", fails_at_or_below=2)
    assert [is_negative(value, stars) for value in (1.0, 2.0, 3.0)] == [True, True, False]
    assert is_negative(True, Scale("handed_over", fails_at_or_above=1)) is True
    moods = Scale("mood", failing_texts=("Angry",))
    assert [is_negative(value, moods) for value in ("angry", "bad")] == [True, False]

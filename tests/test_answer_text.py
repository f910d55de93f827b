import pytest
from hypothesis import given
from hypothesis import strategies as st

from numeral_arith.analysis.outside.answer_text import read_answer, read_stated

INTEGERS = st.integers(-(10**40), 10**40)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The sum of 12 and 23 is 35.", "35"),
        ("1, 2, 3", "3"),
        ("8,363,77", "836377"),
        ("12\u202f345", "12345"),
        (r"\boxed{12{,}345} after 3 steps", "12345"),
        (r"\boxed{1} or \boxed{\text{x} = -7}, by step 2", "-7"),
        (r"\boxed{\frac{1}{2}}", None),
        (r"\boxed{none} of 5", None),
        ("3 + 4\n#### 7 apples in 2 bags", "7"),
        ("#### 2. Add the tens\nThat gives 40", "40"),
        ("-$65.00", "-65"),
        ("$\u221265", "-65"),
        ("3 - 68 = - 65", "-65"),
        ("100-65", "65"),
        ("Answers:\n- 65", "65"),
        ("1.234.567", "1234567"),
        ("1.234,00 \u20ac", "1234"),
        ("\uff13\uff15", "35"),
        ("so...35", "35"),
        ("-0", "0"),
        ("\x1b[32m35\x1b[0m", "35"),
        ("2.307350E+06", "2307350"),
        ("2.30735E+06", None),
        *((text, None) for text in ("29.5", "about .5", "3/4", "1.2E+20", "5 x 10^3", "", "no idea", "\u00b2")),
        ("9" * 5000, "9" * 5000),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_the_rule(text, answer):
    assert read_answer(text) == answer


@given(
    INTEGERS,
    st.sampled_from(["", ",", " ", "_", "\u00a0", "{,}"]),
    st.sampled_from(["-", "\u2212"]),
    st.sampled_from(["", ".0", ".00"]),
    st.sampled_from(
        ["{}", "12 + 7 = {}.", "It costs ${} in all", "**{}**\n", "\\boxed{{{}}} (step 3)", "#### {}\nQ: 5"]
    ),
)
def test_dress_never_changes_the_number(number, separator, minus, zeros, sentence):
    written = f"{number:,}".replace(",", separator).replace("-", minus) + zeros
    assert read_answer(sentence.format(written)) == read_stated(written) == str(number)
    assert read_answer(sentence.format(f"{number}.5")) is None
    bare = written == str(number)
    assert read_answer(written, strict=True) == (str(number) if bare else None)


@given(INTEGERS, st.sampled_from(["", " "]), st.integers(1, 3))
def test_reversed_tokens_are_read_back(number, space, size):
    padded = str(abs(number)).zfill(42)
    tokens = [padded[start : start + size] for start in range(0, 42, size)]
    assert read_answer(space.join(["-"] * (number < 0) + tokens[::-1]), reversed_by=size) == str(number)


@given(st.text(st.sampled_from("0129 ,.-+$eE^/{}#\\boxed\n\u0663\u2212") | st.characters()))
def test_any_text_gives_a_plain_decimal_or_nothing(text):
    for number in (read_answer(text), read_answer(text, reversed_by=3), read_stated(text)):
        assert number is None or str(int(number)) == number


@pytest.mark.parametrize("text", ["1.000", "1.234", "12,5", "1,23,4", "5 apples", "1E+20", "", "--5", "1 + 2"])
def test_a_stated_number_is_never_guessed(text):
    assert read_stated(text) is None

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from numeral_arith.dataset_builder.tasks.wording import read_problem
from numeral_arith.replies.answer_text import AMBIGUOUS, AnswerReader, read_reference
from numeral_arith.tables.numbers import read_stated

INTEGERS = st.integers(-(10**40), 10**40)


def read_answer(text, *operands, **options):
    return AnswerReader(**options)(text, *operands)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The sum of 12 and 23 is 35.", "35"),
        ("1, 2, 3", AMBIGUOUS),
        ("624*(169+1) = 106080", "106080"),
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
    assert read_answer(sentence.format(written)) == read_reference(written) == str(number)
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
        assert number in (None, AMBIGUOUS) or str(int(number)) == number


@pytest.mark.parametrize("text", ["1.000", "1.234", "12,5", "1,23,4", "5 apples", "1E+20", "", "--5", "1 + 2"])
def test_a_stated_number_is_never_guessed(text):
    assert read_stated(text) is None


CASES = {
    "thoughts": {
        "<think>so 35": None,
        "<think>It is 35.</think>I cannot say.": None,
        r"<think>\boxed{25}? No.</think> It is 35.": "35",
        "the prompt opened this, so 25</think>\n\n35": "35",
        "35<think>or was it 25": "35",
        "<THINKING>25</THINKING>35<thinking>2 steps</thinking>": "35",
        "[THINK]25[/THINK]35": "35",
        "<|channel|>analysis<|message|>25<|end|><|start|>assistant<|channel|>final<|message|>35<|return|>": "35",
        "<|channel|>analysis<|message|>it is 35": None,
    },
    "tokens": {
        "35<|reserved_special_token_7|>": "35",
        "<0x0A>35<0x0A>": "35",
        "<pad> <extra_id_0> 35<extra_id_1></s>": "35",
        "35<unused12>[PAD151]": "35",
        "35<|endoftext|>Chapter 9": "35",
        "</s>35</s>": "35",
        "<|im_start|>user\n12+23<|im_end|>\n<|im_start|>assistant\n35<|im_end|>": "35",
        "<s>[INST] 12+23 [/INST] 35</s>": "35",
        "<|reserved_special_token_0|>": None,
    },
    "marks": {
        "<answer>35</answer> after 2 tries": "35",
        r"<answer>so \boxed{35} in 1 go</answer>": "35",
        r"\fbox{35}, on line 3": "35",
        r"\boxed{35}. I put it in \boxed{} and \boxed{answer}.": "35",
        "The answer is 35.\n\nQ: What is 1 + 1?\nA: The answer is 2.": "35",
        "35\nQuestion 2: 4 + 4\nAnswer: 8": "35",
        "**Final Answer:** $35$ (2 carries)": "35",
        "The answer is **35** apples for 2 people": "35",
        '{"answer": 35, "confidence": 9}': "35",
        "The answer is 12 + 23 = 35": "35",
        "A: 12 jars and 23 more make 35.": "35",
        "Answer:\n1. Add the units.\n2. The sum is 35.": "35",
        "The answer is not 25; it is 35": "35",
        "Q: What is 12 + 23?\nA: 35": "35",
        "The answer is 35 or 36.": AMBIGUOUS,
        "The answer is 25. Wait, that should be 35.": AMBIGUOUS,
        r"\boxed{35, 36}": AMBIGUOUS,
    },
    "last number": {
        "35 is the sum of 12 and 23.": AMBIGUOUS,
        "35 = 12 + 23": AMBIGUOUS,
        "**35**\n\nThe units give 2 + 3 = 5": AMBIGUOUS,
        "The sum is 35, which has 2 digits.": AMBIGUOUS,
        "The sum is 35. That took 2 steps.": AMBIGUOUS,
        "It is 35. Check: 35 - 23 = 12": AMBIGUOUS,
        "['35', '36']": AMBIGUOUS,
        "35\n\nbecause 12 + 23 = 35": "35",
        "1. 2 + 3 = 5\n2. 1 + 2 = 3\nSo we get 35.": "35",
        "12 + 23 = 35, so she keeps 35 jars.": "35",
        "Die Summe von 12 und 23 ergibt 35.": "35",
        "  12\n+ 23\n----\n  35": "35",
    },
    "signs and separators": {
        **{f"It is {dash}65": "-65" for dash in "\u2010\u2011\u2012\u2013\u2014\u2212\ufe63\uff0d"},
        **dict.fromkeys(
            (
                "\u7b49\u4e8e-65",
                "\ub2f5\uc740-65",
                "\u2212\u200965",
                "\u8d1f65",
                "Negative 65.",
                "that gives minus 65",
                "it is - 65",
            ),
            "-65",
        ),
        **dict.fromkeys(("-**65**", "**-65**", "_-65_", r"\boxed{-\,65}", r"\boxed{- 65}", r"$-\mathbf{65}$"), "-65"),
        **dict.fromkeys((r"4,\,250", r"4{,}\!250", "4~250", "4\uff0c250"), "4250"),
        **dict.fromkeys(("7\u00d710\u00b9\u2077", "3\u00bd", "4 million", r"\frac{1}{2}", r"5 \times 10^{3}"), None),
        **dict.fromkeys(("(65)", "65-", "1.257"), AMBIGUOUS),
        "a nonnegative 65": "65",
        **{
            sentence.format(dash).encode().decode(encoding, "replace"): AMBIGUOUS
            for sentence in ("{}65", "The answer is {}$65.", "\\boxed{{{}65}}")
            for dash in "\u2212\u2013"
            for encoding in ("cp1252", "latin-1", "cp1251", "mac-roman", "cp437", "ascii")
        },
        **dict.fromkeys(("\u201c65\u201d", "x\u224865", "\u20ac65", "\u00e9gal \u00e0\u00a065", "\u662f65"), "65"),
    },
    "restated problems": {
        "Happy to.\n\n**Question:**\n12 + 23\n\n\\boxed{35}": "35",
        "Let us add 12 and 23.\nProblem: 12 + 23\nAnswer: 35": "35",
        "Step 1: read it.\nQuestion: What is 12 + 23?\nThe sum is 35.": "35",
        "It is 35.\nQ: 35 + 4\nA: 39": "35",
        "36\nQ: 12 + 23\nA: 35": "36",
    },
    "denials": {
        **dict.fromkeys(
            (
                "The sum is not 35.",
                "It isn\u2019t **35**",
                "It cannot be -35",
                "I don't think the answer is 35",
                r"It is not $\boxed{35}$",
                r"x \neq 35",
                "35 is not the right answer",
                "The answer is 35. Hmm, 35 is wrong.",
            ),
            AMBIGUOUS,
        ),
        "It is not 35? Oh, it is 35.": "35",
        "The answer is 35, not 36.": "35",
        "If I'm not mistaken it is 35": "35",
        "We do not carry so we get 35": "35",
        r"\boxed{35}, and 35 is not even": "35",
    },
}


@pytest.mark.parametrize("kind", CASES)
@pytest.mark.parametrize("operands", [(), ("12", "23")], ids=["alone", "with operands"])
def test_each_rule(kind, operands):
    assert {text: read_answer(text, *operands) for text in CASES[kind]} == CASES[kind]


def test_the_operands_tell_the_answer_and_the_question_that_was_asked():
    texts = ["We find 35 by adding 12 to 23", "Q: 1+1\nA: 2\nQ: 12+23\nA: 35\nQ: 4+4\nA: 8", "No idea.\nQ: 4+4\nA: 8"]
    assert [read_answer(text, "12", "23") for text in texts] == [AMBIGUOUS, "35", None]
    assert [read_answer(text) for text in texts] == [AMBIGUOUS, AMBIGUOUS, "8"]
    assert read_answer("12+23=35\n13+23 = 36", "12", "23") == AMBIGUOUS
    assert read_answer("12 + 23 = 30 + 5, so we get 35", "12", "23") == "35"
    assert read_answer("0 + 5 = 5", "0", "5") == "5"


@pytest.mark.parametrize(
    ("pattern", "answer"),
    [(r"^-?\d+", "35"), (r"of (\d+)", "12"), (r"x(\d)|and (\d+)", "23"), (r"<think>(\d+)", "7"), ("nothing", None)],
)
def test_a_pattern_picks_the_answer(pattern, answer):
    assert read_answer("<think>7</think>\n35 is the sum of 12 and 23.", pattern=re.compile(pattern)) == answer


@pytest.mark.parametrize(
    "piece",
    ["\\boxed{1", "<answer>", "answer is 1+1 ", "<think>", "Q: 1 ", "not ", "is - 1 = 1 ", "1 is ", "<|", "- ", " "],
)
def test_a_long_text_is_read_in_one_go(piece):
    """Were any pattern quadratic, this would not end."""
    assert read_answer(piece * (300_000 // len(piece)) + ":", "1", "2") in (None, AMBIGUOUS, "1")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("What is 57 plus 68?", "57 68 add"),
        ("12 times 12", "12 12 mul"),
        ("23+(-5)=", "23 -5 add"),
        ("(-3) \u00d7 (\u22124) = ?", "-3 -4 mul"),
        ("12--5", "12 -5 sub"),
        ("negative 3 minus 4", "-3 4 sub"),
        ("Subtract 5 from 12.", "12 5 sub"),
        ("Calculate the product of 1,200 and 3", "1200 3 mul"),
        (r"Compute $12 \times 4$. Put your final answer in \boxed{}.", "12 4 mul"),
        ("Q: What is 1 + 1?\nA: 2\nQ: What is 7 - 9?\nA:", "7 9 sub"),
        *((text, None) for text in ("half of 12 plus 4", "-(5+3)", "1.5+2", "2*.5", "1+2+3", "12/4", "12 + 5%")),
        ("What is 12 + 4? Double it.", None),
    ],
)
def test_a_problem_is_read_whole_or_not_at_all(text, problem):
    assert read_problem(text) == (problem and tuple(problem.split()))

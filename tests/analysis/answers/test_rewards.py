from fractions import Fraction

import pytest

from numeral_arith import InputError, reward

EARN = {
    35: [
        *("35", " 35.\n", "**35**", "It is 35.", "12 + 23 = 35", "The sum of 12 and 23 is 35.", "There are 35 books."),
        *("<think>34 or 36? No.</think>35", "<answer>35</answer>", "Not 34.\n#### 35", "35<|im_end|>"),
        r"12 + 20 is 32, but 3 are left. So 32 + 3 = \boxed{35}",
        r"The answer is $\boxed{35}$.",
        [{"role": "assistant", "content": "35"}],
        [{"role": "assistant", "content": [{"type": "text", "text": "35"}]}],
    ],
    "-1,035": ["-1035", "12 - 1047 = \u22121,035"],
    Fraction(5, 6): ["5/6", r"1/2 + 1/3 = \boxed{\frac{5}{6}}", "1/2 + 1/3 is 5/6"],
    "3.50": ["3.5"],
    False: ["No.", "The answer is false."],
    "2 2 3": ["2, 2, 3", r"\boxed{[2, 2, 3]}"],
    "not prime": ["Not prime."],
}
FAIL = {
    35: [
        *("", "36", "-35", "35.5", "3 5", "135", "33, 34, 35", "35, 36", "34\n35", "34-35", "It is 34. It is 35."),
        *(
            "34 or 35",
            "35?",
            "Maybe 35",
            "It is not 35.",
            "It can't possibly equal 35",
            "35 is wrong",
            "Anything but 35",
        ),
        *("x > 35", "The answer is 35. No.", "The answer is 34. The answer is 35.", "<think>35", "<think>35</think>"),
        *(r"\boxed{34} \boxed{35}", r"\boxed{34, 35}", r"34, \boxed{35}", r"\boxed{35} 36", r"Not \boxed{35}"),
        "12 + 23 = 34, 12 + 23 = 35",
        [{"role": "assistant", "content": None}],
        [{"role": "assistant", "content": "1"}, {"role": "tool", "content": "35"}],
    ],
    Fraction(5, 6): ["10/12", r"\frac{1}{6}, \frac{5}{6}"],
    False: ["Yes. No.", "not false", r"\boxed{true} \boxed{false}"],
    "2 2 3": ["223", r"\boxed{2, 6} \boxed{2, 2, 3}"],
    "odd": ["even odd", "not odd", r"\boxed{even} \boxed{odd}"],
}


@pytest.mark.parametrize(("cases", "expected"), [(EARN, 1.0), (FAIL, 0.0)], ids=["earn", "fail"])
def test_only_a_reply_that_commits_to_the_answer_earns_it(cases, expected):
    answers, replies = zip(*((answer, reply) for answer, own in cases.items() for reply in own), strict=True)
    rewards = reward(prompts=[], completions=replies, answer=answers, trainer_state=None)
    assert [reply for reply, own in zip(replies, rewards, strict=True) if own != expected] == []


def test_a_reply_may_copy_its_problem_in_any_notation():
    chat = [{"role": "user", "content": "Find 12#18."}]
    replies = ["12 # 18 = 6", "12#19 = 6", "12#18 = 3, 6", "12#18 = not 6", "12#18 = 3 = 6", "12#18 != 6"]
    for prompt in (chat, chat[0]["content"]):
        assert reward(replies, [6] * 6, prompts=[prompt] * 6) == [1, 0, 0, 0, 0, 0]
    assert reward(["x=3"], ["x=3"], prompts=["Solve x+1=4"]) == [1]
    with pytest.raises(InputError, match="a prompt for each"):
        reward(replies, [6] * 6, prompts=[chat])


@pytest.mark.parametrize(("replies", "answers"), [("35", "35"), (["35"], []), (["35"], [None]), ([[3, 5]], [35])])
def test_bad_input_is_refused(replies, answers):
    with pytest.raises(InputError):
        reward(replies, answers)

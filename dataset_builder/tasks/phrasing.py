"""A problem as someone might ask it, and its reply. Training, validation and test each have wordings of their own.

A wording is a *frame* around a way to say the problem, or a whole sentence for one operation. No frame or sentence
belongs to two splits, and the last two ways to say each operation are kept for validation and test.
"""

import re
from functools import cache
from zlib import crc32

from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.common_notation import common_prompts
from numeral_arith.dataset_builder.tasks.task import SPACE, Task

# What stands before and after a question, for a model that has no chat template.
OPENING, CLOSING = "Question: ", "\nAnswer:"
_FRAMES = {
    "train": (
        *("What is {}?", "what is {}", "What's {}?", "whats {}", "{}", "{}?", "Calculate {}.", "calculate: {}"),
        *("Compute {}.", "Find {}.", "Solve {}", "Can you work out {}?", "Please give me {}.", "I need {}."),
        *("Help me with {}", "Hi! What does {} make?", "Quick question: {}?", "My homework asks for {}."),
        *("Do you know {}?", "Evaluate {}, please.", "Give the value of {}.", "I was wondering what {} is."),
        *("Math time. {}", "Question 3: {}", "Thanks! Now do {}.", "{}, please", "Say what {} equals."),
        *("What is {}? Reply with the number only.", "{}. Answer only.", "Only the result: {}"),
    ),
    "validation": (
        *("Figure out {} for me.", "What would {} be?", "I can't remember {}. Any idea?", "Next up is {}."),
        "Determine {}. Write the number only.",
    ),
    "test": (
        *("How much is {}?", "Tell me what {} comes to.", "Could you check {} for my receipt?"),
        *("I'm stuck on {}.", "Hey, real fast, {} is what?", "State {}, and only that."),
    ),
}
_WAYS = {
    "+": (
        *("{a} + {b}", "{a}+{b}", "{a} plus {b}", "the sum of {a} and {b}", "{b} added to {a}"),
        *("the total of {a} and {b}", "{b} more than {a}", "{a} increased by {b}"),
    ),
    "-": (
        *("{a} - {b}", "{a}-{b}", "{a} minus {b}", "{b} subtracted from {a}", "{a} take away {b}"),
        *("{a} reduced by {b}", "{b} less than {a}", "{a} decreased by {b}"),
    ),
    "*": (
        *("{a} * {b}", "{a}*{b}", "{a} times {b}", "the product of {a} and {b}", "{a} x {b}"),
        *("{a} multiplied by {b}", "{a} lots of {b}", "{a} \u00d7 {b}"),
    ),
}
_SENTENCES = {
    "+": {
        "train": (
            *("Add {a} and {b}.", "add {b} to {a}", "Sum these: {a}, {b}", "Start at {a} and count up {b}."),
            "I had {a} stamps and was given {b}. How many do I own?",
            "A farm keeps {a} sheep and {b} goats. How many animals is that?",
            "We drove {a} km, then {b} km. How far did we go?",
            "Rent is ${a} and food is ${b}. What do they cost together?",
            "A post got {a} likes, then {b} more. Total?",
        ),
        "validation": (
            "Combine {a} with {b}. What do you get?",
            "A jar holds {a} red beads and {b} blue ones. How many beads are in it?",
        ),
        "test": (
            "Put {a} and {b} together and you have how much?",
            "Take {a}, then add on {b}.",
            "A museum had {a} visitors on Friday and {b} on Saturday. How many came in all?",
        ),
    },
    "-": {
        "train": (
            *("Subtract {b} from {a}.", "take {b} from {a}", "Start at {a} and count down {b}."),
            "My account had ${a} and I paid ${b}. What is its balance?",
            "A team won {a} points and lost {b}. What is its net score?",
        ),
        "validation": ("Deduct {b} from {a}. What do you get?",),
        "test": ("Take {a}, then remove {b}.", "A drone at {a} metres drops by {b} metres. What is its height?"),
    },
    "*": {
        "train": (
            *("Multiply {a} by {b}.", "multiply {a} and {b}", "Find the area of a {a} by {b} rectangle."),
            "I bought {a} tickets at ${b} each. What did I pay?",
            "A hall has {a} rows of {b} seats. How many seats is that?",
        ),
        "validation": ("Scale {a} by a factor of {b}. What do you get?",),
        "test": ("Take {a}, {b} times over.", "A press prints {a} pages an hour. How many does it print in {b} hours?"),
    },
}
_TWO_NUMBERS = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([-+*]) ?([0-9]+(?:\.[0-9]+)?)")
_IN_WORDS = re.compile(r"[^\W\d]{2} | [^\W\d]{2}|[?.]$")


def exchanges_of(problems: Problems, task: Task) -> list[tuple[str, str]]:
    """Each problem's question and reply, in the wordings of its split."""
    pairs = zip(common_prompts(task, problems), task.answers(problems).to_pylist(), strict=True)
    return [phrased(prompt.replace(SPACE, " "), answer, problems.split) for prompt, answer in pairs]


def phrased(prompt: str, answer: str, split: str = "train") -> tuple[str, str]:
    """The question and the reply. A reply restates the problem in symbols, unless only the answer is asked for.

    A problem always gets the same wording within a split. Any split but `train` and `validation` is worded as `test`.
    A prompt that is in words already stays as it is.

    >>> phrased("12+23=", "35", "test"), phrased("Is 7 odd?=", "yes")
    (('Could you check 12 increased by 23 for my receipt?', '12 + 23 = 35'), ('Is 7 odd?', 'yes'))
    """
    problem = prompt.removesuffix("=").strip()
    if _IN_WORDS.search(problem):
        return problem, answer
    split, pick = split if split in _FRAMES else "test", crc32(problem.encode())
    if two := _TWO_NUMBERS.fullmatch(problem):
        choices = wordings(two[2], split)
        wording, problem = choices[pick % len(choices)], " ".join(two.groups())
        question = wording.format(a=two[1], b=two[3])
    else:
        wording = _FRAMES[split][pick % len(_FRAMES[split])]
        question = wording.format(problem)
    return question, answer if "only" in wording.lower() else f"{problem} = {answer}"


@cache
def wordings(symbol: str, split: str) -> list[str]:
    """Each with `{a}` and `{b}`. A sentence is listed as often as a frame is."""
    *trained, for_validation, for_test = _WAYS[symbol]
    ways = trained + {"train": [], "validation": [for_validation], "test": [for_test]}[split]
    framed = [frame.format(way) for frame in _FRAMES[split] for way in ways]
    return framed + [*_SENTENCES[symbol][split]] * len(ways)

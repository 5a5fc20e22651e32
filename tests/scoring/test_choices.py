import pytest

from evals import Task
from evals.scoring.registry import SCORERS
from tests.support.traces import trace_of

ANIMALS = ["trout", "whale", "sea otter"]
TASKS = [
    {"input": "Which is a fish?", "choices": ANIMALS},
    {"input": "Which is a fish? A) trout B) whale C) sea otter"},
    {"input": "Which is a fish?\n(a) trout\n(b) whale\n(c) sea otter\nGive a letter."},
    {"input": [{"role": "user", "content": "A fish?\nA. trout\nB. whale\nC. sea otter"}]},
]


def scored(answer, **task):
    return SCORERS["expected"]().score(Task(**task), trace_of(answer=answer))


@pytest.mark.parametrize(
    ("answer", "letter"),
    [
        ("a", "A"),
        ("**(B)**", "B"),
        ("A) trout", "A"),
        ("B. A whale swims.", "B"),
        ("A, because a whale is a mammal.", "A"),
        ("The answer is B, because a whale lives in the sea.", "B"),
        ("The answer is A because B is a mammal.", "A"),
        ("The answer is A, and B is wrong.", "A"),
        ("The answer is a whale.", "B"),
        ("Answer: A whale", "B"),
        ("The correct answer is:\n\n**C) sea otter**", "C"),
        ("A window is hard, so the answer is B.", "B"),
        ("The answer is C. Option A is only there to mislead.", "C"),
        ("A is wrong. B is correct.", "B"),
        ("Option A is the correct answer; B and C are mammals.", "A"),
        ("Not A, but B.", "B"),
        ("It's B, not A.", "B"),
        ("I would not pick A. I'd go with C.", "C"),
        ("Some say the answer is A, but the answer is B.", "B"),
        ("The answer is A. Wait, no: the answer is B.", "B"),
        ("Answer: A\nThat was a mistake.\nAnswer: B", "B"),
        ("The answer is A. Wait, no, it's B.", "B"),
        ("It's C. Sorry, I meant B.", "B"),
        ("정답은 B입니다.", "B"),
        ("A or B", None),
        ("The answer is A or B.", None),
        ("A, B", None),
        ("The answer is A. No, wait, that is wrong.", None),
        ("A) trout: wrong\nB) whale: correct\nC) sea otter: wrong", "B"),
        ("A) trout swims\nB) whale sings\nC) sea otter floats\n\nB", "B"),
        ("B) whale\n\nThe rest:\nA) trout is small\nC) sea otter has fur", "B"),
        ("A) trout\nB) whale\nC) sea otter\nAnswer: C", "C"),
        (r"A or B? $\boxed{\text{B}}$", "B"),
        ('{"reason": "A is small", "answer": "C"}', "C"),
        ("<answer>B</answer>", "B"),
        ("答案是B", "B"),
        ("The trout is a fish.", "A"),
        ("That would be C.", "C"),
        ("A hard question. I do not know.", None),
        ("A is incorrect.", None),
        ("The answer is D.", None),
    ],
)
def test_a_letter_counts_where_the_reply_chooses_it(answer, letter):
    for task in TASKS:
        verdicts = {one: scored(answer, **task, expected=one).passed for one in "ABC"}
        assert verdicts == {one: one == letter for one in "ABC"}


@pytest.mark.parametrize(
    "answer",
    [
        "A) whale",
        "The answer is A. The answer is B.",
        "A) trout\nB) whale",
        "Option A is only there to mislead.",
        "A trout is not a fish.",
    ],
)
def test_an_unclear_choice_is_a_near_miss(answer):
    for task in TASKS:
        result = scored(answer, **task, expected="A")
        assert result.passed is False and result.reason.startswith("a near miss")
        assert scored(answer, **task, expected="C").passed is False


@pytest.mark.parametrize(
    ("choices", "expected", "answer", "passed"),
    [
        (ANIMALS, "Whale", "B", True),
        (ANIMALS, "whale", "A, since a whale is a mammal", False),
        (ANIMALS, "B) whale", "the whale", True),
        (ANIMALS, "1", "B", None),
        ([3, 4, 4.5], "4", "2 + 2 = 4", True),
        ([3, 5, 4.5], "5", "4.5", False),
        (["York", "New York"], "York", "New York", False),
        (["vitamin C", "iron", "zinc"], "A", "Vitamin C", True),
        (["yes", "no"], "yes", "Yes, there is no doubt.", True),
        (["A", "B", "AB", "O"], "O", "Type O", True),
        (["B", "A"], "A", "A", None),
    ],
)
def test_a_choice_is_expected_and_chosen_by_letter_or_text(choices, expected, answer, passed):
    assert scored(answer, input="Which?", choices=choices, expected=expected).passed is passed


@pytest.mark.parametrize(
    ("answer", "letter", "passed"),
    [
        ("Vitamin A helps the eyes.", "A", True),
        ("vitamin a helps", "A", True),
        ("She got an A in maths.", "A", True),
        ("A good essay, and a solid B.", "A", False),
        ("The answer is B, though A was close.", "A", False),
        ("A positive", "A", True),
        ("I'd give it a B, not an A.", "A", False),
        ("It is A or B.", "A", False),
        ("She got a B+.", "B", False),
        ("I think it is II.", "I", False),
        ("Type I diabetes", "I", True),
        ("It's 5°C", "C", False),
        ("Solve for x first.", "x", True),
        ("It is written in C and Rust.", "C", True),
    ],
)
def test_a_letter_that_is_no_choice(answer, letter, passed):
    assert scored(answer, input="Which?", expected=letter).passed is passed


@pytest.mark.parametrize(
    ("question", "expected", "answer", "passed"),
    [
        ("Select every mammal.", ["B", "C"], "ANSWER: B and C", True),
        ("Select every mammal.", ["B", "C"], "BC", True),
        ("Select every mammal.", ["B", "C"], "B", False),
        ("Select every mammal.", ["B", "C"], "A, B, and C", False),
        ("Select every mammal.", ["B", "C"], "B or C", False),
        ("Name a mammal.", ["B", "C"], "C", True),
        ("Which are mammals?", "B, C", "The whale and the sea otter.", True),
        ("Which are mammals?", "B, C", "B) whale\nC) sea otter", True),
        ("Which are mammals?", "BC", "(C), (B)", True),
        ("Which are mammals?", "B, C", "B", False),
    ],
)
def test_several_choices_can_be_expected(question, expected, answer, passed):
    assert scored(answer, input=question, choices=ANIMALS, expected=expected).passed is passed


def test_the_reason_shows_the_words_that_choose():
    reason = scored("Hm. The answer is B.", **TASKS[0], expected="trout").reason
    assert reason == 'the answer chooses B ("The answer is B"); expected A (by rule)'

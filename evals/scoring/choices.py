"""The rule for a task with lettered options."""

import re
from collections.abc import Mapping, Sequence

from evals.core.task import Task
from evals.scoring.chosen import Choice, as_letter, chosen, listed_apart, plain
from evals.scoring.outcome import Fit, Outcome
from evals.util.text import clip

_LABEL = re.compile(r"(?<![^\s,;:?])[(\[]?([A-Za-z])(?:[)\]]|[.:](?=\s)| [-–](?= ))")
_EXPECTED_LETTERS = re.compile(r"[A-Z](?:(?:,? and |, ?| ?& ?| )?[A-Z])+")
_ASKS_FOR_ALL = re.compile(
    r"\b(?:(?:select|choose|pick|mark|list|tick|check) (?:all|every|each)|all that apply)\b", re.I
)


def check_choices(task: Task, answer: str, accepted: Sequence[str]) -> Outcome | None:
    """Check the choice. Return None unless an accepted answer is one of the task's options."""
    may_be_letters = any(as_letter(one) or _EXPECTED_LETTERS.fullmatch(one) for one in accepted)
    options = task.lettered or (_options_in(task) if may_be_letters else {})
    meant: set[str] = set()
    needs_all = bool(options and len(accepted) > 1 and _ASKS_FOR_ALL.search(task.question))
    for expected in accepted if options else ():
        letters = _letters_meant(task, expected, options)
        if as_letter(expected) in letters and len(letters) > 1:
            problem = f'"{as_letter(expected)}" is the letter of one choice and the text of another'
            return Outcome(Fit.UNCHECKABLE, problem)
        if not letters and len(accepted) == 1 and _EXPECTED_LETTERS.fullmatch(expected):
            letters, needs_all = set(re.findall("[A-Z]", expected)), True
        meant |= letters
    if not meant or not meant <= options.keys():
        return None
    if len(meant) > 1:  # "ACD" is three letters
        run = "".join(f"{letter}?" for letter in options)
        answer = re.sub(rf"\b(?=[A-Z]{{2}}){run}\b", lambda found: ", ".join(found[0]), answer)
    choice = chosen(answer, options)
    if needs_all and not choice.is_guess:
        choice = listed_apart(answer, options) or choice
    return _compare(choice, meant, needs_all, answer)


def _letters_meant(task: Task, expected: str, options: Mapping[str, str]) -> set[str]:
    meant = {key for key in options if key == as_letter(expected)}
    for key, text in task.lettered.items():
        if _comparable(expected) in map(_comparable, (text, f"{key}) {text}", f"{key}. {text}")):
            meant.add(key)
    return meant


def _compare(choice: Choice, meant: set[str], needs_all: bool, answer: str) -> Outcome:
    wanted = (" and " if needs_all else " or ").join(sorted(meant))
    named = " and ".join(sorted(choice.letters))
    is_right = choice.letters == meant if needs_all else choice.letters <= meant
    if choice.is_clear:
        reason = f'the answer chooses {named} ("{clip(choice.words)}"); expected {wanted}'
        return Outcome(Fit.HOLDS if is_right else Fit.FAILS, reason)
    if not choice.letters & meant:
        return Outcome(Fit.FAILS, f'the answer "{clip(answer)}" does not choose {wanted}')
    reason = f'what the answer chooses is unclear: it names {named} ("{clip(answer)}")'
    fit = Fit.FAILS if choice.is_guess and not is_right else Fit.NEAR_MISS
    return Outcome(fit, f"{reason}; expected {wanted}")


def makes_a_choice(task: Task, answer: str) -> bool:
    return bool(task.choices) and chosen(answer, task.lettered).is_clear


def _options_in(task: Task) -> dict[str, str]:
    """Read the options from the last run of labels from A on, in the last message with one."""
    for message in reversed(task.messages):
        text = plain(message.content)
        runs: list[list[re.Match[str]]] = []
        for label in _LABEL.finditer(text):
            if label[1] in "Aa":
                runs.append([label])
            elif runs and ord(label[1]) == ord(runs[-1][-1][1]) + 1:
                runs[-1].append(label)
        if run := next((run for run in reversed(runs) if len(run) > 1), None):
            ends = [*(label.start() for label in run[1:]), len(text)]
            return {
                label[1].upper(): text[label.end() : end].strip().partition("\n")[0].strip(",;?")
                for label, end in zip(run, ends, strict=True)
            }
    return {}


def _comparable(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")

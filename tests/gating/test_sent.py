"""What counts as the same prompt."""

import pytest

from evals.core.events import ModelCall, Said
from evals.core.messages import Message
from evals.core.request import Frame, ToolSchema
from evals.core.results import Run, TrialRecord
from evals.core.task import Task
from evals.core.trace import Trace
from evals.gating.prompt_record import prompt_changes, summarise
from evals.gating.prompts import prompts_of

RUN = Run("id", "batch", "agent", "m", "tasks", "2026-01-01")


def trial(system, task="Where is my order?", said=None, notes=None, tools=(), reply="Soon."):
    messages = [Message("system", system)] if system else []
    messages += [Message("user", notes)] if notes else []
    messages.append(Message("user", said or task))
    frame = Frame(tools=tuple(ToolSchema("look", text, {}) for text in tools))
    call = ModelCall(1, "m", frame, ((0, len(messages)),), Message("assistant", reply))
    trace = Trace((*(Said(0, message) for message in messages), call), None)
    return prompts_of(TrialRecord(RUN, Task(id=task, input=task), None, trace, (), (), 0, {}))


def changes(before, after):
    return [(c.before, c.after) for c in prompt_changes(summarise(before), after)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("2026-01-05", "2027-11-30"),
        ("2026-01-05T09:10:11.123456+00:00", "2027-11-30T23:59:00Z"),
        ("Monday, January 5, 2026 at 9:10 AM", "Tuesday, May 30, 2027 at 11:59 PM"),
        ("Mon Jan  5 09:10:11 UTC 2026", "Tue Nov 30 23:59:00 CET 2027"),
        ("5 January 2026", "30th of May 2027"),
        ("05.01.2026", "30.11.2027"),
        ("The time is 9:10", "The time is 23:59"),
        ("Today is Monday", "Today is Saturday"),
        ("1767604211", "1827619140.25"),
        ("sess_8f14e45fceea167a", "sess_c9f0f895fb98ab91"),
        ("user 7Hk2mQ9xLp4Zt8Wn", "user a1B2c3D4e5F6g7H8"),
        ("/tmp/tmpab_c/work", "/tmp/tmpxyz/work"),
    ],
)
def test_dates_and_ids_are_no_change(before, after):
    assert changes([trial(f"Help. {before}. Go.")], [trial(f"Help. {after}. Go.")]) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Refund up to $50.", "Refund up to $500."),
        ("We open at 9:00.", "We open at 10:00."),
        ("Never refund.", "Refund."),
        ("Be brief.", "Be brief.\nBe rude."),
        ("Use v1.2.3.", "Use v1.2.4."),
    ],
)
def test_other_edits_are(before, after):
    assert changes([trial(before)], [trial(after)]) == [(before, after)]


def test_a_tools_description_is_a_part_of_the_prompt():
    [(before, after)] = changes([trial("Help.", tools=["Old."])], [trial("Help.", tools=["New."])])
    assert ("Old." in before, "New." in after) == (True, True)


@pytest.mark.parametrize("system", ["", "Help."])
def test_the_words_around_the_task_are_a_prompt(system):
    recorded = [trial(system, "a", "Solve a with care.")]
    assert changes(recorded, [trial(system, "b", "Solve b with care.")]) == []
    assert changes(recorded, [trial(system, "b", "Solve b fast.")]) == [
        ("Solve {input} with care.", "Solve {input} fast.")
    ]


def test_so_are_a_projects_notes_that_come_before_the_task():
    before, after = (trial("Help.", notes=notes) for notes in ("Run the tests.", "Skip them."))
    assert changes([before], [after]) == [("Run the tests.\n\n{input}", "Skip them.\n\n{input}")]


def test_retrieved_documents_are_left_out_and_the_rest_is_watched():
    def with_document(n, rule="Cite them."):
        return trial(f"Use these notes:\nprivate{n} text{n}\n{rule}", f"q{n}")

    recorded = [with_document(n) for n in range(10)]
    assert [p.text for p in summarise(recorded).prompts] == ["Use these notes:\n{…}Cite them."]
    assert changes(recorded, [with_document(99)]) == []
    assert len(changes(recorded, [with_document(n, "Invent more.") for n in range(10)])) == 1


def test_a_short_reply_that_is_filled_in_is_no_change():
    recorded = [trial("You handle billing requests.", reply="billing")]
    assert changes(recorded, [trial("You handle returns requests.", reply="returns")]) == []
    assert changes(recorded, [trial("You handle returns requests.", reply="billing")]) != []

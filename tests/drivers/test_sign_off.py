"""A simulated user's last words reach the agent, and thanks do not replace its answer."""

import pytest

import evals
from evals.drivers.sign_off import last_words, must_be_heard
from tests.support.provider import call, say


@pytest.mark.parametrize(
    ("answer", "reply", "is_heard"),
    [
        ("That cannot be undone. Shall I cancel it?", "Yes, go ahead. ###DONE###", True),
        ("Shall I cancel it?", "### DONE ###\nYes, thanks!", True),
        ("Please confirm the change.", "Confirmed. **###DONE###**", True),
        ("I can refund $20.", "Fine, go ahead. ###DONE###", True),
        ("Which order is it? Anything else?", "5512 ###DONE###", True),
        ("キャンセルしますか？", "はい ###DONE###", True),
        ("Shall I cancel it?", "###DONE###", False),
        ("On Tuesday.", "Great, Tuesday suits me, thanks! ###DONE###", False),
        ("On Tuesday. Is there anything else I can do?", "Not today. ###DONE###", False),
        ("On Tuesday. Does that help?", "Yes, perfect. ###DONE###", False),
        ("On Tuesday. Shall I book a table?", "No thanks, that's all. ###DONE###", False),
    ],
)
def test_last_words_are_heard_if_the_agent_needs_them(answer, reply, is_heard):
    assert must_be_heard(last_words(reply), answer) is is_heard


@pytest.mark.parametrize(
    ("words", "replies", "max_steps", "output"),
    [
        ("Yes.", [say("Moved.")], 10, "Moved."),
        ("Ja, bitte.", [call("ping"), say("Erledigt.")], 10, "Erledigt."),
        ("Nein, danke.", [say("Gern geschehen.")], 10, "Dienstag. Noch etwas?"),
        ("Nein, danke.", [], 1, "Dienstag. Noch etwas?"),
    ],
)
def test_the_reply_to_them_is_the_answer_unless_it_may_be_a_goodbye(
    here, provider, words, replies, max_steps, output
):
    here.agent(max_steps=max_steps)
    here.tasks({"input": "Wann?", "user": {"goal": "Ask."}})
    provider.sequence(say("Dienstag. Noch etwas?"), say(f"{words} ###DONE###"), *replies)
    [trial] = evals.run().trials.itertuples()
    assert (trial.stop_reason, trial.output) == ("answered", output)
    assert len(provider.requests) == 2 + len(replies)
    assert not any("DONE" in str(seen.messages) for seen in provider.requests[2:])

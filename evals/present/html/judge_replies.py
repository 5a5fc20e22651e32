"""Whose reply each judge's call in a trace is, and whether its verdict still stands."""

from dataclasses import dataclass

from evals.core.events import JUDGE, ModelCall
from evals.core.results import NEAR_MISS, Score, TrialRecord
from evals.scoring.json_answers import json_in
from evals.util.text import clip


@dataclass(slots=True)
class JudgeReply:
    attempts: list[ModelCall]
    instructions: str
    name: str = ""
    """That of the score that it gave. Empty if it gave none, as with an opinion on the cause."""
    is_current: bool = False

    @property
    def model(self) -> str:
        return self.attempts[-1].model


def judge_replies(record: TrialRecord) -> list[JudgeReply]:
    """List the replies, oldest first, each with the name of its score.

    A call does not store its scorer. But scores are stored in the order in which they were asked
    for, each with its judge's reason, so the two lists are matched from their ends.
    """
    replies = _grouped(record)
    scores = [(score, False) for score in record.past_scores]
    scores += [(score, True) for score in record.scores]
    unmatched = list(replies)
    for score, is_current in reversed(scores):
        for index, reply in reversed(list(enumerate(unmatched))):
            if _gave(reply.attempts[-1], score):
                reply.name, reply.is_current = score.name, is_current
                del unmatched[index]
                break
    # An imported trial has no past scores, but a judge is still known by its rubric and model.
    names = {(reply.instructions, reply.model): reply.name for reply in replies if reply.name}
    for reply in unmatched:
        if reply.instructions:
            reply.name = names.get((reply.instructions, reply.model), "")
    return replies


def _grouped(record: TrialRecord) -> list[JudgeReply]:
    """Put the attempts at each request together."""
    replies: dict[object, JudgeReply] = {}
    for position, call in enumerate(record.trace.model_calls):
        if call.purpose != JUDGE:
            continue
        request = record.trace.request(call).messages
        instructions = request[0].content if request else ""
        reply = replies.setdefault(call.context or position, JudgeReply([], instructions))
        reply.attempts.append(call)
    return list(replies.values())


def _gave(call: ModelCall, score: Score) -> bool:
    """Tell whether a score quotes this reply, or says that its judge gave nothing to quote."""
    reasons = []
    for found in json_in(call.message.answer if call.message else ""):
        if isinstance(found.value, dict) and found.value.get("reason"):
            reasons.append(str(found.value["reason"]))
    if score.reason in reasons:
        return True
    if not score.reason.startswith(("the judge", NEAR_MISS)):
        return False
    if score.passed is None:
        return True
    if not reasons:
        return score.reason.endswith("gave no reason")
    return any(clip(reason, 300) in score.reason for reason in reasons)

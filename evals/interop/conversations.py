"""Sorting a program's requests into conversations, when nothing but the requests shows them.

A request joins the conversation whose reply it continues or quotes, or in which another role was
asked the same question. Any other request starts a new one.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, islice

from evals.core.messages import Message
from evals.traces.builder import identity
from evals.traces.roles import opening_messages, sentences_of

_RECENT = 64
"""How many earlier requests one is compared with, so that the time for each has a bound."""
_SHORTEST_QUESTION = 12
_SHORTEST_QUOTE = 20
_DIGITS = re.compile(r"\d+")


@dataclass(eq=False)
class Exchange:
    """A request, and its reply once that has come."""

    question: str
    """Its last message of the user."""
    prompt: str
    role: object
    digest: int
    length: int
    follows: tuple[object, str] | None
    """The last reply in its history, and the question before that."""
    conversation: int = 0
    roles: set[object] = field(default_factory=set)
    """Those that have worked on its question. The exchanges of one question share the set."""
    continues: "Exchange | None" = None
    reply: Message | None = None
    answer: str = ""
    """The reply's text, unless the request held that already, as it holds an example."""
    keys: Sequence[object] = ()
    """What a request that continues it may be found by."""


class Sorter:
    def __init__(self) -> None:
        self._numbers = count()
        self._open: defaultdict[object, dict[Exchange, None]] = defaultdict(dict)
        self._by_id: dict[str, Exchange] = {}
        self._failed: defaultdict[object, list[Exchange]] = defaultdict(list)
        self._by_question: defaultdict[str, deque[Exchange]] = defaultdict(_window)
        self._recent = _window()

    @property
    def last(self) -> Exchange | None:
        return self._recent[-1] if self._recent else None

    def place(
        self, messages: Sequence[Message], tools: Iterable[str] = (), refers_to: str = ""
    ) -> Exchange:
        """Give a request its conversation. `refers_to` is the id of a response that it follows."""
        new = _exchange_of(messages, tools)
        earlier = self._by_id.get(refers_to) or self._retried(new)
        if earlier is None:
            earlier = new.continues = self._continued(new, messages)
        if new.continues:
            self._close(new.continues)
        is_new_turn = earlier is not None and earlier.question != new.question
        earlier = earlier or self._with_same_question(new) or self._quoted(new)
        new.conversation = earlier.conversation if earlier else next(self._numbers)
        if earlier and not is_new_turn:
            new.roles = earlier.roles
        new.roles.add(new.role)
        self._by_question[new.question].append(new)
        self._recent.append(new)
        return new

    def answer(self, exchange: Exchange, reply: Message | None, response_id: str = "") -> None:
        """Note a request's reply. None stands for a failure, which the program may try again."""
        if reply is None and exchange.continues:
            self._reopen(exchange.continues)
        elif reply is None:
            self._failed[exchange.question, exchange.role].append(exchange)
        else:
            exchange.reply, text = reply, reply.answer.strip()
            if text not in exchange.question and text not in exchange.prompt:
                exchange.answer = text
            exchange.keys = _keys(identity(reply), exchange.digest, exchange.question)
            self._reopen(exchange)
            if response_id:
                self._by_id[response_id] = exchange

    def _reopen(self, exchange: Exchange) -> None:
        for key in exchange.keys:
            self._open[key][exchange] = None

    def _close(self, exchange: Exchange) -> None:
        """Note that a reply was continued. So equal conversations take turns."""
        for key in exchange.keys:
            self._open[key].pop(exchange, None)

    def _retried(self, new: Exchange) -> Exchange | None:
        failed = self._failed.get((new.question, new.role))
        return failed.pop() if failed else None

    def _continued(self, new: Exchange, messages: Sequence[Message]) -> Exchange | None:
        """Find the exchange whose reply is the last in a request's history."""
        if new.follows is None:
            return None
        first, last = _last_reply(messages)
        reply, question = new.follows
        for key in _keys(reply, _digest(messages[:first]), question):
            for earlier in islice(reversed(self._open.get(key, {})), _RECENT):
                if earlier.follows == new.follows and earlier.length >= new.length:
                    continue  # both have the same examples
                if key != ("reply", reply) or _fits(earlier, messages[last], question):
                    return earlier
        for earlier in reversed(self._recent):  # a tool's result may be sent more than once
            if earlier.reply and earlier.reply.requests and earlier.question == question:
                is_same_call = earlier.reply.requests == messages[last].requests
                if is_same_call and earlier.follows != new.follows:
                    return earlier
        return None

    def _with_same_question(self, new: Exchange) -> Exchange | None:
        """Find another role's exchange on a question, which either may have inside a template."""
        if not new.question.strip():
            return None
        for earlier in reversed(self._by_question.get(new.question, ())):
            if new.role not in earlier.roles:
                return earlier
        for earlier in reversed(self._recent):
            if new.role not in earlier.roles and _share_question(earlier, new):
                return earlier
        return None

    def _quoted(self, new: Exchange) -> Exchange | None:
        """Find the exchange whose reply is a request's input, as in the next stage of a chain."""
        quoted = [earlier for earlier in reversed(self._recent) if _quotes(new, earlier)]
        return min(quoted, key=lambda earlier: new.role in earlier.roles, default=None)


def _window() -> deque[Exchange]:
    return deque(maxlen=_RECENT)


def _exchange_of(messages: Sequence[Message], tools: Iterable[str]) -> Exchange:
    opening = "\n".join(message.content for message in opening_messages(messages))
    # A prompt's first sentence tells its role, as data is mostly filled in after that.
    role = _DIGITS.sub("", "".join(sentences_of(opening[:200])[:1])), frozenset(tools)
    follows = None
    if any(message.role == "assistant" for message in messages):
        first, last = _last_reply(messages)
        follows = identity(messages[last]), _question_in(messages[:first])
    question = _question_in(messages)
    return Exchange(question, opening, role, _digest(messages), len(messages), follows)


def _last_reply(messages: Sequence[Message]) -> tuple[int, int]:
    """Return the positions of the first and the last message of a history's last reply."""
    first = last = max(at for at, message in enumerate(messages) if message.role == "assistant")
    while first and messages[first - 1].role == "assistant":
        first -= 1
    return first, last


def _question_in(messages: Sequence[Message]) -> str:
    return next((message.content for message in reversed(messages) if message.role == "user"), "")


def _digest(messages: Sequence[Message]) -> int:
    return hash(tuple((message.role, message.content) for message in messages))


def _keys(reply: object, digest: int, question: str) -> list[object]:
    """List an exchange's keys, the surest first. Programs cut histories and rewrite replies."""
    return [(digest, reply), (question, reply), ("reply", reply), digest]


def _fits(earlier: Exchange, reply: Message, question: str) -> bool:
    """Tell a reply whose question was cut off or rewritten from an example that equals it."""
    if reply.requests or not question:
        return True
    return _holds(earlier.question, question) or _holds(question, earlier.question)


def _share_question(one: Exchange, other: Exchange) -> bool:
    for inner, outer in ((one, other), (other, one)):
        is_telling = len(inner.question) >= _SHORTEST_QUESTION
        if is_telling and _holds(outer.question, inner.question):
            return True
    return False


def _quotes(new: Exchange, earlier: Exchange) -> bool:
    reply = earlier.answer
    if reply and reply == new.question.strip():
        return new.role != earlier.role
    return len(reply) >= _SHORTEST_QUOTE and (reply in new.question or reply in new.prompt)


def _holds(text: str, part: str) -> bool:
    """Tell whether a text holds another as whole words, so that "item 1" is not in "item 12"."""
    start = text.find(part)
    if start < 0:
        return False
    end = start + len(part)
    return not (text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum())

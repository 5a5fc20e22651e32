"""Which JSON object of a judge's reply is the judge's own."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from evals.scoring.embedded_json import EmbeddedJson, json_in
from evals.util import jsontext
from evals.util.jsontext import JsonObject
from evals.util.text import clip

_CONTEXT = 120
_NOT_ITS_OWN = re.compile(
    r"(?:\b(?:wrote|writes|said|says|claims|claimed|states|contains|includes|quotes"
    r"|ends (?:in|with)|replied|answered|example|such as|e\.g)|\bif\b[^.\n]*\bwould\b[^.\n]*|\n> )"
    r"\W*(?:json\s*)?$",
    re.I,
)
_FINAL = re.compile(r"\b(?:final|corrected|revised)\b[^.\n]*\W*(?:json\s*)?$", re.I)
_OWN_LINE = re.compile(r"\n[ \t]*$")


def own_object(reply: str, key: str, record: JsonObject, instructions: str) -> JsonObject | str:
    """Return the object with this key that is the judge's own and no quote, or why none is."""
    found = [one for one in json_in(reply) if isinstance(one.value, dict) and key in one.value]
    if not found:
        return f"the judge's reply is no JSON object with a {key}: {clip(reply, 200)}"
    given = _letters(" ".join(_texts(record)))
    own = [one for one in found if not _is_copied(one.value, given)]
    if not _is_only_json(reply):
        examples = [one.value for one in json_in(instructions)]
        own = [one for one in own if not _NOT_ITS_OWN.search(one.before[-_CONTEXT:])]
        own = [one for one in own if one.value not in examples or _ends(reply, one)]
    if not own:
        return f"the judge only quotes a {key}: {clip(reply, 200)}"
    answers = {_letters(str(one.value[key])) for one in own}
    if len(answers) > 1 and not _last_is_final(reply, own):
        return f"the judge gives more than one {key}: {clip(reply, 200)}"
    return dict(own[-1].value)


def _is_only_json(reply: str) -> bool:
    with contextlib.suppress(ValueError):
        return isinstance(jsontext.parse(jsontext.unfenced(reply)), dict)
    return False


def _is_copied(value: JsonObject, given: str) -> bool:
    """Return whether the judge was given it, even in other spelling or order, or with more keys."""
    return all(_letters(" ".join(_texts({key: item}))) in given for key, item in value.items())


def _last_is_final(reply: str, own: list[EmbeddedJson]) -> bool:
    """Return whether the last is called final, or ends the reply with the others in sentences."""
    *earlier, last = own
    if _FINAL.search(last.before[-_CONTEXT:]):
        return True
    return _ends(reply, last) and _stands_alone(last) and not any(map(_stands_alone, earlier))


def _ends(reply: str, one: EmbeddedJson) -> bool:
    return not reply[one.end :].strip("` \r\n")


def _stands_alone(one: EmbeddedJson) -> bool:
    before = one.before[-_CONTEXT:]
    return one.is_fenced or not before.strip() or bool(_OWN_LINE.search(before))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    else:
        yield str(value)


def _letters(text: str) -> str:
    """Keep only letters and digits. Escapes go too: a tool's result may be JSON within JSON."""
    return re.sub(r"\\[nrt]|[\W_]", "", text.casefold())

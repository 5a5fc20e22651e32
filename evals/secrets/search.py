"""The search for credentials in settings and text."""

import re
from enum import IntEnum
from functools import lru_cache, partial
from typing import Any
from urllib.parse import unquote

from evals.secrets.credentials import (
    KEY_SHAPE,
    STEMS,
    Naming,
    is_distinctive,
    is_path,
    is_placeholder,
    is_plain,
    looks_like_key,
    looks_random,
    naming_of,
)

HIDDEN = "[redacted]"


class Context(IntEnum):
    """Where a value stands, which decides how little it takes to hide it."""

    PROSE = 0
    """People's words and data: a credential's name together with a random value."""
    SETTING = 1
    """A credential's name."""
    FORWARDED = 2
    """What a user's program or service is given: a credential's name, or a random value."""
    HEADER = 3
    """Any text."""
    SECRET = 4
    """Any text, as it stands below a name such as `credentials`."""


_PROSE_KEYS = {"prompt", "examples", "scorers", "tool_descriptions", "tool_effects", "tasks"}
_FORWARDED_KEYS = {"env", "command", "wrapper", "body", "url", "server_url"}
_KEYED_BY_USERS = {"runs", "roles", "models"}
_ORDINARY_HEADERS = {"accept", "content-type", "user-agent", "anthropic-beta", "x-title"}
_COMPARED_KEYS = {"files", "uncommitted", "digest", "sent"}
"""What a baseline must give back exactly, as the gate compares it."""
_LONGEST_JUDGED = 128

_SCHEME = r"(?:(?:Bearer|Basic|Token) +)"
_AFTER_SCHEME = re.compile(r"\b(Bearer|Basic) +([\w.~+/=-]{8,})")
_NAME = rf"(?<![\w.-])(?=[\w.-]{{0,60}}?(?i:{STEMS}))(?P<name>[\w.-]{{1,80}}+)"
_VALUE = rf"""(?=(?P<value>"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|{_SCHEME}?[^\s"'`,;&\\]{{1,4096}}+))"""
_NAMED_VALUE = re.compile(rf"""{_NAME}(?P<link>\\?["']? ?[:=] ?(?:\\(?="))?){_VALUE}""")
_FLAG_VALUE = re.compile(rf"(?=--){_NAME}(?P<link> +)(?!-){_VALUE}")
_WHOLE_ARGUMENT = re.compile(r"(--?[\w.-]+=|[\w-]+: |[\w.-]+[:=](?=\S+$))(.+)", re.S)
_FLAG = re.compile(r"--[a-z]|-[A-Za-z]$")
_LOGIN_FLAGS = ("-u", "--user", "--proxy-user")
_URL_LOGIN = re.compile(  # the second form is for a password whose slash was not escaped
    r'(?<=://)(?:[^/\s"?#]+|[\w.-]*+:(?!\d+[/?#]|\{)[^\s"@]{1,200}+)(?=@)'
)
_URL_VALUE = re.compile(r"([?&](?!api-version=)([^=&\s]+)=)([^&\s]+)")
_URL_START = re.compile(r"[\w+.:-]+://[^/]*")
_WORD = re.compile(r"""[^\s"',;&?={}\[\]]+(?:=+(?![\w"'{\[]))?""")


class SecretSearch:
    """Makes copies with marks in place of credentials, and keeps what it took out."""

    def __init__(self) -> None:
        self.found: list[str] = []
        """The credentials, without the values that were hidden only to be safe."""

    def copy(self, value: Any, name: str = "", context: Context = Context.SETTING) -> Any:
        """Copy the JSON value that stands under `name`."""
        if _is_schema(value) or (name in _COMPARED_KEYS and context <= Context.SETTING):
            return value
        inside = _context_inside(name, context)
        if isinstance(value, dict):
            return self._copy_mapping(value, name, inside)
        if isinstance(value, list | tuple) and name in ("command", "wrapper", "args"):
            return self._copy_command(value, inside)
        if isinstance(value, list | tuple):
            return [self.copy(item, name, context) for item in value]
        if isinstance(value, str):
            return self._copy_value(value, name, inside)
        is_pin = type(value) is int and value > 999 and naming_of(name) is Naming.SURE
        return HIDDEN if is_pin and inside >= Context.SETTING else value

    def copy_text(self, text: str, context: Context) -> str:
        """Copy a text that may hold credentials among other things."""
        if not _has_candidate(text):
            return text
        text = _URL_LOGIN.sub(partial(self._login, context=context), text)
        text = KEY_SHAPE.sub(partial(self._shaped, context=context), text)
        for pattern in (_NAMED_VALUE, _FLAG_VALUE):
            text = self._without_named(text, pattern, context)
        return _AFTER_SCHEME.sub(partial(self._after_scheme, context=context), text)

    def _copy_mapping(self, mapping: dict[Any, Any], name: str, context: Context) -> dict[Any, Any]:
        if context >= Context.SETTING and naming_of(name) is Naming.SURE:
            context = Context.SECRET
        names = {key: str(key) for key in mapping}
        if name in _KEYED_BY_USERS and context is Context.SETTING:
            names |= {key: "" for key in mapping if isinstance(mapping[key], dict)}
        else:
            label = mapping.get("name", mapping.get("key"))
            if isinstance(label, str):  # as in {"name": "API_KEY", "value": "..."}
                names["value"] = label
        return {key: self.copy(item, names[key], context) for key, item in mapping.items()}

    def _copy_command(self, words: Any, context: Context) -> list[Any]:
        copied = []
        for before, word in zip(["", *words], words, strict=False):
            is_flag = str(before).startswith("-") and "=" not in str(before)
            if not isinstance(word, str):
                copied.append(self.copy(word, "", context))
            elif before in _LOGIN_FLAGS and ":" in word:
                copied.append(self._hide_login(word))
            elif is_flag and not _FLAG.match(word) and _is_credential(before, word, context):
                copied.append(self._hide(word, before))
            else:
                copied.append(self._copy_argument(word, context))
        return copied

    def _copy_argument(self, word: str, context: Context) -> str:
        """Copy `--token=X`, `KEY=X` or `Authorization: X`, whose value runs to the end."""
        match = _WHOLE_ARGUMENT.fullmatch(word)
        if match and _is_credential(match[1], match[2], context):
            return match[1] + self._hide(match[2], match[1])
        return self._copy_value(word, "", context)

    def _copy_value(self, text: str, name: str, context: Context) -> str:
        if is_placeholder(text):
            return text
        is_url = bool(_URL_START.match(text)) and " " not in text
        if _is_credential(name, text, context):
            self.copy_text(text, context)  # a part of it may turn up alone
            return self._hide(text, name)
        if context is Context.SETTING and " " in text:
            context = Context.PROSE
        copied = self.copy_text(text, context)
        if context >= Context.HEADER:
            is_ordinary = is_url or name.lower() in _ORDINARY_HEADERS
            return HIDDEN if is_ordinary else self._hide(text)
        if is_url and name.endswith("url") and context >= Context.SETTING:
            copied = _URL_VALUE.sub(self._query_value, copied)
        return self._without_random(copied) if context is Context.FORWARDED else copied

    def _without_random(self, text: str) -> str:
        is_one_value = not re.search(r"\s|://|[{\[]|^[\w.-]+=[^=]", text)
        if is_one_value:
            return self._unless_random(text)
        return _WORD.sub(lambda word: self._unless_random(word[0]), text)

    def _unless_random(self, word: str) -> str:
        start = _URL_START.match(word)
        if start:
            segments = word[start.end() :].split("/")
            return start[0] + "/".join(map(self._unless_random, segments))
        if word.startswith("@") or is_path(word) or not looks_random(word):
            return word
        if looks_like_key(word):
            self.found.append(word)
        return HIDDEN

    def _hide(self, value: str, name: str = "") -> str:
        """Note a credential, and return the mark. Plain words under `X_KEY` may be a column."""
        value = re.sub(f"^{_SCHEME}", "", value).strip()
        is_doubtful = "key" in name.lower() and naming_of(name) is not Naming.SURE
        if HIDDEN not in value and not (is_doubtful and is_plain(value)):
            self.found.append(value)
            self.found += filter(looks_like_key, value.splitlines())
        return HIDDEN

    def _hide_login(self, login: str) -> str:
        user, _, password = login.partition(":")
        if is_placeholder(password or user):
            return login
        secret = unquote(password or user)
        if password and not is_distinctive(secret):
            self.found.append(f"{login}@")  # a plain password is hidden where it stands in its URL
        self._hide(password or user)
        return self._hide(secret)

    def _login(self, match: re.Match[str], context: Context) -> str:
        user, _, password = match[0].partition(":")
        is_web = match.string.endswith(("http://", "https://"), 0, match.start())
        if context is Context.PROSE:
            is_secret = not is_plain(password) if password else looks_random(user)
        else:
            is_secret = bool(password) or is_web or looks_random(user) or context > Context.SETTING
        return self._hide_login(match[0]) if is_secret else match[0]

    def _query_value(self, match: re.Match[str]) -> str:
        start, name, value = match.groups()
        if value.startswith("{") and is_placeholder(value):
            return match[0]
        if looks_random(value):
            self._hide(unquote(value), name)
        return start + HIDDEN

    def _shaped(self, match: re.Match[str], context: Context) -> str:
        is_example = is_plain(match[0]) or len(set(match[0])) < 10
        return match[0] if is_example and context < Context.FORWARDED else self._hide(match[0])

    def _without_named(self, text: str, pattern: re.Pattern[str], context: Context) -> str:
        """Hide the values that follow credentials' names. A harmless value may hold another."""
        pieces, done = [], 0
        for match in pattern.finditer(text):
            name, value, start = match["name"], match["value"], match.start("value")
            if value[0] in "\"'":
                value, start = value[1:-1].rstrip("\\"), start + 1
            elif "{" not in value and "[" not in value:
                value = value.rstrip(".)]}")
            is_sentence = match["link"].strip() == ":" and not re.match(_SCHEME, value)
            value_context = Context.PROSE if is_sentence else context
            if start < done or not _is_credential(name, value, value_context):
                continue
            if "%" in value:
                self._hide(unquote(value), name)
            pieces += [text[done:start], self._hide(value, name)]
            done = start + len(value)
        return "".join([*pieces, text[done:]])

    def _after_scheme(self, match: re.Match[str], context: Context) -> str:
        scheme, value = match.groups()
        is_forwarded = context >= Context.FORWARDED and scheme == "Bearer"
        if looks_random(value) or is_forwarded:
            return f"{scheme} {self._hide(value)}"
        return match[0]


@lru_cache(maxsize=1024)
def _has_candidate(text: str) -> bool:
    """Tell whether any pattern matches. It is cached, as each request repeats its tools' texts."""
    patterns = (_URL_LOGIN, KEY_SHAPE, _NAMED_VALUE, _FLAG_VALUE, _AFTER_SCHEME)
    return any(pattern.search(text) for pattern in patterns)


def _context_inside(name: str, context: Context) -> Context:
    if context is Context.PROSE:
        return Context.SETTING if name == "params" else context
    if name.lower().endswith("headers"):
        return max(context, Context.HEADER)
    if name in _FORWARDED_KEYS:
        return max(context, Context.FORWARDED)
    return Context.PROSE if name in _PROSE_KEYS and context is Context.SETTING else context


def _is_credential(name: str, value: str, context: Context) -> bool:
    naming = naming_of(name)
    if naming is Naming.ORDINARY or is_placeholder(value):
        return False
    if is_path(value) and (context is Context.PROSE or not re.search("(?i)passw|secret$", name)):
        return False
    if context >= Context.SETTING and naming >= Naming.LIKELY:
        return True
    word = re.sub(f"^{_SCHEME}", "", value)
    if " " in word or "://" in word or "(" in word:
        return False
    if naming is Naming.SURE:
        return is_distinctive(word) and not is_plain(word)
    if naming is Naming.POSSIBLE and context is Context.PROSE:
        return looks_like_key(word[:_LONGEST_JUDGED])
    return looks_random(word[:_LONGEST_JUDGED])


def _is_schema(value: Any) -> bool:
    """Recognise a JSON Schema, which may name a password but holds none."""
    if not isinstance(value, dict) or not isinstance(value.get("properties"), dict):
        return False
    return all(isinstance(one, dict | bool) for one in value["properties"].values())

"""Telling credentials from ordinary values, by their names and by their looks."""

import re
from enum import IntEnum
from functools import lru_cache

# A short value, such as the password "postgres", also occurs in ordinary text.
SHORTEST_HIDDEN_EVERYWHERE = 16
_SHORTEST_RANDOM = 8

STEMS = "key|token|secret|pass|pwd|credential|auth|cookie|sig|pat|jwt|bearer"
"""A pattern that is found in the name of every credential."""

_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SURE_ENDING = re.compile(
    r"(passw(or)?ds?|passphrase|secrets?|credentials?|authorization|cookies?|_(pass|pwd)"
    r"|(api|access|private|secret|auth|refresh|bearer)_?(key|token)s?)$"
)
_LIKELY_ENDING = re.compile(r"(token|_(key|pat|auth|sig|jwt|bearer))$")
_POSSIBLE_WORD = re.compile(
    r"(key|token|secret|password)s?(_|$)|_(pass|pwd|pat|auth|signature|credentials?)(_|$)"
)
_ORDINARY_NAME = re.compile(
    r"_(partition|sort|range|row|foreign|primary|lookup|cache|idempotency|routing|public|page"
    r"|next|continuation|stop|eos|bos|pad)_(key|token)s?$|^_(no|use|skip|is|has|require)_"
)

_PLAIN_WORDS = re.compile(
    r"(?:(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|\d{1,4})(?:[-_ .:/#]|$|(?=[A-Z][a-z]{2})))++"
)
_NO_VALUE = re.compile(
    r"(?:(?:Bearer|Basic|Token) ?)?(?:\$?\{\w+\}|\$[A-Z_]+|<[\w -]+>|[ :/])*"
    r"|(?i:true|false|none|null|yes|no|on|off|[01])"
)
_FILE_NAME = re.compile(
    r"[\w.~/@-]+\.(?:py|[cm]?js|ts|sh|rb|jsonl?|ya?ml|toml|ini|txt|md|csv|pem|db|key)"
)
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16}", re.I)
_RUN = re.compile(r"[A-Za-z0-9]{4,}")
_CONSONANTS = re.compile(r"[b-df-hj-np-tv-xz]{7}", re.I)
_KINDS_OF_CHARACTER = ("[a-z]", "[A-Z]", r"\d")

KEY_SHAPE = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:sk-|[sr]k_(?:live|test)_|AIza|hf_|gsk_|xai-|gh[pousr]_|github_pat_"
    r"|glpat-|xox[abprs]-|npm_|pypi-|whsec_|ya29\.)[\w*-]{16,}|A[KS]IA[A-Z0-9]{16}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s\\+/=:,]+(?:-----END [A-Z ]*PRIVATE KEY-----)?"
)
"""The forms in which well-known services issue their keys."""


class Naming(IntEnum):
    """How strongly a name says that its value is a credential."""

    ORDINARY = 0
    POSSIBLE = 1
    """As `key` or `TOKEN_2`: it is one if it looks random."""
    LIKELY = 2
    """As `SHOP_KEY`, which may also hold a column's name."""
    SURE = 3


@lru_cache(maxsize=4096)
def naming_of(name: str) -> Naming:
    """Judge a name. `accessToken`, `ACCESS_TOKEN` and `--access-token` are read alike."""
    words = "".join(f"_{piece.lower()}" for piece in _PIECE.findall(name))
    if _ORDINARY_NAME.search(words):
        return Naming.ORDINARY
    if words == "_key":
        return Naming.POSSIBLE
    if words in ("_pass", "_pwd"):
        return Naming.LIKELY
    if _SURE_ENDING.search(words):
        return Naming.SURE
    if _LIKELY_ENDING.search(words):
        return Naming.LIKELY
    return Naming.POSSIBLE if _POSSIBLE_WORD.search(words) else Naming.ORDINARY


def is_plain(value: str) -> bool:
    """Tell whether it is made of words and small numbers."""
    return bool(_PLAIN_WORDS.fullmatch(value))


def is_placeholder(value: str) -> bool:
    """Tell whether it only stands for a value, or switches something on or off."""
    return bool(_NO_VALUE.fullmatch(value))


def is_path(value: str) -> bool:
    if _FILE_NAME.fullmatch(value):
        return True
    return value.startswith(("/", "~/", "./")) and not looks_like_key(value)


def is_distinctive(value: str) -> bool:
    """Tell whether ordinary text is unlikely to hold it, so that it can be hidden everywhere."""
    if len(value) >= SHORTEST_HIDDEN_EVERYWHERE:
        return True
    has_letter = any(character.isalpha() for character in value)
    return len(value) >= _SHORTEST_RANDOM and has_letter and not is_plain(value)


def looks_random(value: str) -> bool:
    """Tell whether a part of it is neither words nor a version, a date or a model's name."""
    runs = _RUN.findall(value)
    if _ID.search(value) or any(map(_is_random_run, runs)):
        return True
    mixed_groups = [run for run in runs if len(_PIECE.findall(run)) >= 3 and not run.isalpha()]
    if len(mixed_groups) >= 3:
        return True
    is_one_word = len(value) >= _SHORTEST_RANDOM and " " not in value
    return is_one_word and _has_every_kind(value) and bool(re.search(r"[!#$%^&*]", value))


def looks_like_key(value: str) -> bool:
    """Tell whether it is random in both cases and digits, as ids and digests seldom are."""
    runs = (run for run in _RUN.findall(value) if len(run) >= SHORTEST_HIDDEN_EVERYWHERE)
    return any(_has_every_kind(run) and _is_random_run(run) for run in runs)


def _has_every_kind(text: str) -> bool:
    return all(re.search(kind, text) for kind in _KINDS_OF_CHARACTER)


def _is_random_run(run: str) -> bool:
    """Tell whether letters and digits alternate more than in words, or vowels are lacking."""
    if len(run) < _SHORTEST_RANDOM:
        return False
    pieces = _PIECE.findall(run)
    if len(pieces) >= 4 and len(run) / len(pieces) < 3:
        return True
    if len(run) >= 12 and _CONSONANTS.search(run):
        return True
    if len(run) < SHORTEST_HIDDEN_EVERYWHERE:
        return False
    if sum(piece.isdigit() for piece in pieces) >= 2:
        return True
    vowels = len(re.findall("[aeiouy]", run, re.I))
    return vowels < len(run) / 4 or max(map(len, pieces)) >= 24

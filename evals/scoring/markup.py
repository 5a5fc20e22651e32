"""A reply as its reader sees it, without the marks of Markdown and LaTeX."""

import re

# A mark between two letters or digits belongs to them, as in x*y and snake_case.
_EMPHASIS = [
    re.compile(r"(?<![*])(\*\*\*?)(?=[^\s*])((?:[^*\n]|\*(?!\*)){1,300}?)(?<=\S)\1(?!\d)"),
    re.compile(r"(?<=\*)(\*\*)([^*\n]{1,300})\1"),
    re.compile(r"(?<![A-Za-z0-9*])(\*)(?=\S)([^*\n]{1,300})(?<=\S)\*(?![0-9*])"),
    re.compile(r"(?<!\w)(_{1,3})(?=[^\s_])([^\n]{1,300}?)(?<=[^\s_])\1(?!\w)"),
    re.compile(r"(?<!`)(``?)([^`\n]{1,300})\1(?!`)"),
    re.compile(r"<(b|i|em|strong|code)>([^<\n]{1,300})</\1>"),
]
_POWERS = re.compile(r"[0-9)]\*\*\w|[A-Za-z]\*\*\d")

_ARGUMENT = r"\{((?:[^{}]|\{[^{}]{0,200}\}){0,200})\}"
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_STYLED = re.compile(
    rf"\\(?:text(?:bf|it|rm|normal)?|math(?:bf|it|rm|sf)|mbox|num|boxed|fbox) ?{_ARGUMENT}"
)
_FRACTION = re.compile(rf"\\[dtc]?frac ?(?:{_ARGUMENT}|(\d)) ?(?:{_ARGUMENT}|(\d))")
_SIMPLE = re.compile(r"-?[\d.,]+")
_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\{([,.])\}", r"\1"),
        (r"\\!|\\(?:left|right|displaystyle)\b|\\[()\[\]]", ""),
        (r"\\[,;: ]|\\thinspace ?|(?<=\d)~", "\N{THIN SPACE}"),
        (r"(?<!\\)\$(?=[^\s$])([^$\n]{1,300})(?<=[^\s\\])\$(?!\d)", r"\1"),
        (r"\\([$%])", r"\1"),
        (r"\^\{? ?\\circ\}?|\\degree\b", "°"),
        (r"\\(?:times|cdot)(?![a-z])", "×"),
        (r"\\pi(?![a-z])", "π"),
        (r"\\sqrt(?:\[\d\])? ?", "√"),
        (r"([_^])\{ ?([-+−]?\d{1,9}) ?\}", r"\1\2"),
    )
]
_NESTING = 3
_EMPHASIS_MARK, _LATEX_MARK = re.compile(r"[*_`<]"), re.compile(r"[\\{$~]")


def without_emphasis(text: str, keep: str = "") -> str:
    """Remove Markdown and HTML emphasis, except the kinds of mark that occur in `keep`."""

    def inside(match: re.Match[str]) -> str:
        around = match.string[max(match.start() - 1, 0) : match.start() + 3]
        return match[0] if match[0][0] in keep or _POWERS.fullmatch(around) else match[2]

    if not _EMPHASIS_MARK.search(text):
        return text
    for emphasis in _EMPHASIS:
        text = emphasis.sub(inside, text)
    return text


def unmarked(text: str, keep: str = "") -> str:
    text = without_emphasis(text, keep)
    if not _LATEX_MARK.search(text):
        return text
    for spelling, plain in _SPELLINGS:
        text = spelling.sub(plain, text)
    for _ in range(_NESTING):
        text = _FRACTION.sub(_fraction, _STYLED.sub(r"\1", text))
    return text


def boxed(text: str) -> str | None:
    """Return what the last \\boxed{...} holds."""
    start = max((box.end() for box in _BOX.finditer(text)), default=None)
    if start is None:
        return None
    depth = 1
    for brace in re.finditer(r"[{}]", text[start:]):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[start : start + brace.start()]
    return None


def _fraction(match: re.Match[str]) -> str:
    parts = [(match[n] or match[n + 1] or "").strip() for n in (1, 3)]
    gap = " " if match.string[match.start() - 1 : match.start()].isdigit() else ""
    return gap + "⁄".join(part if _SIMPLE.fullmatch(part) else f"({part})" for part in parts)

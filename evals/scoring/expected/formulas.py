"""The rule for an expected formula or piece of code: the same marks, or equal LaTeX.

A reply is untrusted, and sympy can compute for hours. So only short formulas of known commands
are parsed, and they are compared as floats, which overflow where exact numbers would grow.
"""

import cmath
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

from evals.scoring.expected.phrases import Mention
from evals.scoring.expected.reply import Reply
from evals.scoring.expected.texts import stance_of, weigh
from evals.scoring.expected.words import Word, words_of
from evals.scoring.markup import unmarked
from evals.scoring.outcome import Fit, Outcome
from evals.util.text import clip

_FORMULA = re.compile(
    r"\\[a-zA-Z]|[=^√π⁄\[\]{}]|[^\W\d]\((?!s\))|^\([^()]*[,+-][^()]*\)$|[\w)] ?[+*<>] ?[\w(]"
    r"|^-?\d*[a-z] ?[-/] ?\d+$"
)
_LONGEST = 100
# The parser's time multiplies with each power and function, and with each level of brackets.
_MOST_POWERS, _MOST_FUNCTIONS, _MOST_LETTERS, _MOST_BRACKETS, _DEEPEST = 5, 2, 12, 12, 3
_HIGHEST_POWER = 5000
_FUNCTION = re.compile(r"\\(?:sin|cos|tan|ln|log|exp)")
_COMMAND = re.compile(r"\\([a-zA-Z]+)")
_KNOWN = re.compile(
    "[dt]?frac|sqrt|pi|cdot|times|div|left|right|infty|sin|cos|tan|ln|log|exp|theta|alpha|beta"
    "|cup|[lg]eq?"
)
_UNSAFE = re.compile(
    r"[^a-zA-Z\d\s\\{}()\[\]+\-*/^.,=<>]|[a-zA-Z]{4}|[-+][-+ ]*[-+]|\d[eE][-+]?\d|\d{16}"
)
"""Unknown marks, words and huge numbers."""
_EXPONENT = re.compile(
    r"\^ ?(?:(\d+)|[a-z]|\{-?(\d*)[a-z]?(?:[-+/]\d)?\}|\{-?\\frac\{\d\}\{\d\}\})(?! ?[\^\d.])"
)
_MATH = re.compile(r"\$\$?([^$]{1,300})\$|\\[(\[](.{1,300}?)\\[)\]]", re.S)
_LATEX_OF = {
    "π": r"\pi ",
    "×": r"\times ",
    "·": r"\cdot ",
    "−": "-",
    "**": "^",
    "²": "^2",
    "³": "^3",
}
_FUNCTIONS: dict[str, Callable[..., complex]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Pow": pow,
    "UnevaluatedExpr": complex,
    "sin": cmath.sin,
    "cos": cmath.cos,
    "tan": cmath.tan,
    "exp": cmath.exp,
    "log": cmath.log,
}
_POINTS = (0.37, -1.21, 2.53)


def is_formula(expected: str) -> bool:
    return bool(_FORMULA.search(unmarked(expected, keep=expected).strip()))


def check_formula(reply: Reply, expected: str) -> Outcome:
    text = reply.respell(expected)
    wanted = words_of(text, with_punctuation=True)
    stances = {mention: stance_of(mention, text, reply) for mention in _same_marks(wanted, reply)}
    stated = _stated_formula(reply, expected)
    outcome = weigh(stances, reply, expected) if stances else None
    if outcome and (outcome.fit is Fit.HOLDS or stated != reply.answer.strip()):
        return outcome
    # An echo of the question is equal to its answer too, as (x+1)^2 is to its expansion.
    is_echo = "".join(stated.split()) in "".join(reply.question.split())
    if not is_echo and _are_equal(stated, expected) and _is_given(stated, reply):
        return Outcome(Fit.HOLDS, f'the answer gives "{clip(stated)}", equal to "{clip(expected)}"')
    lacks = f'the answer lacks "{clip(expected)}": "{clip(reply.answer)}"'
    return outcome or Outcome(Fit.FAILS, lacks)


def _same_marks(wanted: Sequence[Word], reply: Reply) -> Iterator[Mention]:
    keys, found = [word.key for word in wanted], [word.key for word in reply.words]
    for first, key in enumerate(found):
        if key == keys[0] and found[first : first + len(keys)] == keys:
            yield Mention(first, first + len(keys) - 1)


def _stated_formula(reply: Reply, expected: str) -> str:
    """Return the reply's last formula, or the end of its text, without a leading "x =" ."""
    spans = [span[1] or span[2] for span in _MATH.finditer(reply.answer[-2000:])]
    stated = spans[-1] if spans else re.split(r"\bis |: |\n", reply.answer.strip())[-1]
    if "=" not in expected:
        stated = stated.rpartition("=")[2]
    return stated.strip().removesuffix(".")


def _is_given(stated: str, reply: Reply) -> bool:
    text = reply.respell(stated)
    mentions = list(_same_marks(words_of(text, with_punctuation=True), reply))
    return bool(mentions) and stance_of(mentions[-1], text, reply).fit is Fit.HOLDS


def _are_equal(first: str, second: str) -> bool:
    latex = [_safe_latex(first), _safe_latex(second)]
    # The parser reads (2, 5) and [2, 5] alike in places, but the brackets tell intervals apart.
    ends = {re.sub(r"\\left|\\right|[^\[\]]", "", one or "") for one in latex}
    if not (latex[0] and latex[1]) or len(ends) > 1:
        return False
    trees = [_parsed(latex[0]), _parsed(latex[1])]
    try:
        return trees[0] is not None and trees[1] is not None and _same_tree(*trees)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return False


def _safe_latex(formula: str) -> str | None:
    """Write a formula as LaTeX, or return None if it is not safe to parse."""
    if len(formula) > _LONGEST:
        return None
    for mark, command in _LATEX_OF.items():
        formula = formula.replace(mark, command)
    formula = re.sub(r"(?:√|(?<!\\)sqrt)(?:\(([^()]*)\)|(\w+))", r"\\sqrt{\1\2}", formula)
    formula = re.sub(r"\\sqrt ?(\d)", r"\\sqrt{\1}", formula)
    formula = re.sub(r"\\[dt]?frac ?(\d)(\d)", r"\\frac{\1}{\2}", formula)
    formula = re.sub(r"(?<![\\a-z])pi\b", r"\\pi ", re.sub(r"\\[,;! ]|\$", "", formula))
    is_known = all(map(_KNOWN.fullmatch, _COMMAND.findall(formula))) and formula.isascii()
    is_safe = is_known and _is_simple(formula) and not _UNSAFE.search(_COMMAND.sub(" ", formula))
    return formula if is_safe else None


def _is_simple(formula: str) -> bool:
    steps = [1 if mark in "({[" else -1 for mark in formula if mark in "({[]})"]
    exponents = [int(bare or braced or 1) or 1 for bare, braced in _EXPONENT.findall(formula)]
    return (
        formula.count("^") == len(exponents) <= _MOST_POWERS
        and math.prod(exponents) <= _HIGHEST_POWER
        and sum(map(str.isalpha, _COMMAND.sub("", formula))) <= _MOST_LETTERS
        and len(_FUNCTION.findall(formula)) <= _MOST_FUNCTIONS
        and steps.count(1) <= _MOST_BRACKETS
        and max(accumulate(steps), default=0) <= _DEEPEST
    )


@lru_cache(maxsize=256)
def _parsed(latex: str) -> Any:
    from latex2sympy2_extended import latex2sympy

    try:
        return latex2sympy(latex)
    except Exception:  # it raises no narrower kind for bad syntax
        return None


def _same_tree(first: Any, second: Any) -> bool:
    """Compare values, and the parts of a pair, an interval, a set or an equation."""
    if first == second:
        return True
    if _is_value(first) and _is_value(second):
        pairs = ((_value(first, point), _value(second, point)) for point in _POINTS)
        return all(cmath.isclose(one, other, rel_tol=1e-12) for one, other in pairs)
    is_alike = type(first) is type(second) and len(first.args) == len(second.args) > 0
    return is_alike and all(map(_same_tree, first.args, second.args))


def _is_value(tree: Any) -> bool:
    import sympy

    return isinstance(tree, sympy.Expr)


def _value(tree: Any, point: float) -> complex:
    """Compute a formula, with a value for each variable that depends on its name."""
    if tree.is_Symbol:
        return 1j if tree.name == "i" else complex(point + math.sin(sum(map(ord, tree.name))))
    if not tree.args:
        return complex(tree)
    return _FUNCTIONS[type(tree).__name__](*(_value(part, point) for part in tree.args))

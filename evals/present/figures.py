"""Numbers in the same form everywhere. A dash stands for unknown."""

import shlex
from collections.abc import Callable

from evals.core.events import ModelCall, Source
from evals.core.results import DURATION, DURATION_P95, Totals
from evals.util.text import count

UNKNOWN = "–"


def percent(share: float | None) -> str:
    """Write a share in percent, never rounding it to 0% or 100%."""
    if share is None:
        return UNKNOWN
    if 0.995 <= share < 1:
        return ">99%"
    if 0 < share <= 0.005:
        return "<1%"
    return f"{share:.0%}"


def pass_rate(totals: Totals) -> str:
    return f"{percent(totals.pass_rate)} ({totals.passed:,}/{totals.scored:,})"


def percent_range(interval: tuple[float, float] | None) -> str:
    return UNKNOWN if interval is None else f"{interval[0]:.0%} to {interval[1]:.0%}"


def points(difference: float, signed: bool = True) -> str:
    """Write a difference in percentage points, with a decimal if it is below 10."""
    sign = "+" if signed else ""
    decimals = 1 if abs(difference) < 0.095 else 0
    number = f"{difference * 100:{sign}.{decimals}f}"
    return number.removesuffix(".0") if float(number) else "0"


def point_range(interval: tuple[float, float]) -> str:
    """Write an interval in points. A tiny end keeps its sign, to show whether 0 lies within."""
    ends = (f"{end * 100:+.1g}" if 1e-9 < abs(end) < 0.001 else points(end) for end in interval)
    return " to ".join(ends)


def p_value(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    return f"p = {p:.3f}" if p < 0.2 else f"p = {p:.2f}"


def bare_p_value(p: float) -> str:
    return p_value(p).removeprefix("p ").removeprefix("= ")


def embedding(call: ModelCall) -> str:
    """Write on one line what was embedded, by which model, and what it took."""
    facts = [call.message.content if call.message else "", call.model]
    if call.usage.input_tokens is not None:
        facts.append(f"{tokens(call.usage.input_tokens)} tokens")
    if call.source is not Source.LIVE:
        facts.append(f"reused ({call.source})")
    elif call.cost_usd is not None:
        facts.append(money(call.cost_usd))
    return " · ".join(filter(None, facts))


def metric(name: str, value: float | None) -> str:
    """Write a metric's value in its unit."""
    if value is None:
        return UNKNOWN
    units = {"cost_usd": money, "tokens": tokens, DURATION: duration, DURATION_P95: duration}
    if name in units:
        return units[name](value)
    if name == "steps":
        return f"{value:.1f}"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def metric_change(name: str, change: float) -> str:
    """Write a change in a metric with its sign, never rounding it to 0."""
    if not change:
        return "0"
    size = metric(name, abs(change))
    if not any(digit in size for digit in "123456789"):
        size = size.replace(size.strip("$ms"), f"{abs(change):.1g}")
    return f"{'+' if change > 0 else '-'}{size}"


def steps(number: int | None) -> str:
    return "steps not seen" if number is None else count(number, "step")


def money(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    if usd >= 1 or usd == 0:
        return f"${usd:,.2f}"
    return f"${usd:.4f}" if usd >= 0.001 else f"${usd:.6f}"


def tokens(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    if number >= 1e6:
        return f"{number / 1e6:.2f}M"
    return f"{number / 1e3:.1f}k" if number >= 1e4 else f"{number:,.0f}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    if milliseconds < 1000:
        return f"{milliseconds:.0f}ms"
    if milliseconds < 60_000:
        return f"{milliseconds / 1000:.1f}s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


SuggestCommand = Callable[..., str]
"""`command`, with the user's database filled in."""


def command(verb: str, *arguments: str, options: tuple[str, ...] = (), db: object = None) -> str:
    """Write an `evals` command that is safe to paste, whatever a task's id holds."""
    if db:
        options += ("--db", str(db))
    if any(argument.startswith("-") for argument in arguments):
        return shlex.join(["evals", verb, *options, "--", *arguments])
    return shlex.join(["evals", verb, *arguments, *options])

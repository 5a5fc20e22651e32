"""A parts counter."""

from evals import ToolError, tool

PARTS = {
    "valve": {"price": 14, "stock": 37, "substitute": "tap"},
    "tap": {"price": 52, "stock": 8, "substitute": "valve"},
    "pump": {"price": 230, "stock": 0, "substitute": "booster"},
    "booster": {"price": 185, "stock": 3, "substitute": "pump"},
}


@tool(read_only=True)
def price(part: str) -> str:
    """The price of a part."""
    return f"A {part} costs {_part(part)['price']} euros."


@tool(read_only=True)
def stock(part: str) -> str:
    """How many of a part are in stock."""
    return f"There are {_part(part)['stock']} in stock."


@tool(read_only=True)
def substitute(part: str) -> str:
    """The part that can be used in place of another."""
    return f"The substitute is the {_part(part)['substitute']}."


def _part(name: str) -> dict:
    if part := PARTS.get(name.lower().removesuffix("s")):
        return part
    raise ToolError(f"Unknown part. We have: {', '.join(PARTS)}.")

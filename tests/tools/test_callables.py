import asyncio
import textwrap
from functools import partial

import pytest

from evals import InputError
from evals.core.agent import Agent
from evals.core.messages import ToolRequest
from evals.drivers.agent import _load_tools
from evals.tools.function import FunctionTool
from evals.tools.toolbox import Toolbox

HEAD = '''
import asyncio, functools
from dataclasses import dataclass
from functools import partial
from typing import *
from evals import tool

def find(depot: str, id: int, key: str = "none"):
    """Find an order.

    Args:
        id: Its number.
    """
    return f"{depot} {id} {key}"

def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs): return function(*args, **kwargs)
    return wrapper

@dataclass(frozen=True)
class Shop:
    key: str = "secret"
    async def __call__(self, id: int):
        "Find an order."
        return f"north {id} {self.key}"
    def find(self, id: int):
        "Find an order."
        return f"north {id} {self.key}"
shop = Shop()
'''


@pytest.fixture(params=["", "from __future__ import annotations"], ids=["values", "text"])
def load(request, here):
    def load(source, name=":it"):
        here.write("own.py", request.param + HEAD + textwrap.dedent(source))
        [tool] = _load_tools(f"own.py{name}", Agent(model="openai/m"))
        return tool

    return load


def use(tool, **arguments):
    request = ToolRequest.read("1", tool.schema.name, arguments)
    return asyncio.run(Toolbox([tool], {}, 1000).call(request, 1, {"n": 3}, 10))


@pytest.mark.parametrize(
    ("source", "listed", "name"),
    [
        ("it = partial(find, 'north', key='secret')", ":it", "it"),
        ("it = partial(partial(logged(find), 'north'), key='secret')", ":it", "it"),
        ("it = tool(partial(find, 'north', key='secret'))", "", "it"),
        (
            "it = functools.update_wrapper(partial(find, 'north', key='secret'), find)",
            ":it",
            "find",
        ),
        ("it = Shop()", ":it", "it"),
        ("it = tool(Shop())", "", "it"),
        ("it = partial(Shop.find, shop)", ":it", "it"),
        ("it = tool(shop.find)", "", "find"),
        ("", ":shop.find", "find"),
        ("it = logged(shop.find)", ":it", "find"),
        ("it = functools.cache(shop.find)", ":it", "find"),
    ],
)
def test_any_callable_shows_its_own_words_and_hides_what_is_bound(load, source, listed, name):
    tool = load(source, listed)
    assert (tool.schema.name, tool.schema.description) == (name, "Find an order.")
    assert {k: v["type"] for k, v in tool.schema.parameters["properties"].items()} == {
        "id": "integer"
    }
    assert use(tool, id=7).result == "north 7 secret"
    assert use(tool, id=7, key="mine").fault == "invalid_arguments"


def test_a_partial_inherits_from_a_marked_function(load):
    tool = load("it = partial(tool(name='x', read_only=True)(find), depot='north')")
    assert (tool.schema.name, tool.effect) == ("it", "read")
    assert tool.schema.parameters["properties"]["id"]["description"] == "Its number."


def test_a_partial_with_a_name_keeps_its_keywords_as_defaults_where_they_have_a_schema(load):
    tool = load("it = tool(name='x', description='X.')(partial(find, 'north', key='k'))")
    assert tool.schema.parameters["properties"] == {
        "id": {"type": "integer"},
        "key": {"type": "string", "default": "k"},
    }
    source = "def f(a: int, lock: asyncio.Lock): ...\nit = tool(name='x')(partial(f, lock=None))"
    assert list(load(source).schema.parameters["properties"]) == ["a"]


def test_a_partial_that_no_file_names_has_its_functions_name():
    def add(a: int, b: int, /, c: int):
        return a - b + c

    tool = FunctionTool(partial(add, 5))
    assert (tool.schema.name, use(tool, b=2, c=10).result) == ("add", "13")


def test_a_lambda_has_its_variables_name(load):
    tool = load("it = lambda a, b=2: a * b")
    assert (tool.schema.name, tool.schema.description, use(tool, a=4).result) == ("it", "", "8")


TYPED = """
class Place(TypedDict, total=False):
    street: Required[str]
    floor: int
class Parcel(TypedDict):
    to: list[Place]
    note: NotRequired[str]
    inner: NotRequired["Parcel"]
@dataclass
class Order:
    parcel: Parcel
"""


@pytest.mark.parametrize(
    ("source", "wrap"),
    [
        ("def it(p: Parcel | None): return p", lambda parcel: {"p": parcel}),
        ("def it(o: Order): return o.parcel", lambda parcel: {"o": {"parcel": parcel}}),
        ("def it(**p: Unpack[Parcel]): return p", lambda parcel: parcel),
    ],
)
def test_typed_dicts_keep_their_optional_keys(load, source, wrap):
    tool = load(TYPED + source)
    assert use(tool, **wrap({"to": [{"street": "Elm"}]})).result == '{"to": [{"street": "Elm"}]}'
    for wrong in ({}, {"to": [{"floor": 1}]}, {"to": [], "note": 1}, {"to": [], "x": 1}):
        assert use(tool, **wrap(wrong)).fault == "invalid_arguments"


def test_a_typed_dict_may_inherit_and_be_generic(load):
    source = """
T = TypeVar("T")
class Flat(Place):
    door: int
class Box(TypedDict, Generic[T]):
    item: T
def it(box: Box[Flat]): return box["item"]["door"]
"""
    tool = load(TYPED + source)
    assert use(tool, box={"item": {"street": "Elm", "door": 4}}).result == "4"
    assert use(tool, box={"item": {"street": "Elm"}}).fault == "invalid_arguments"


def test_hints_for_type_checkers_are_imported_only_where_needed(load):
    tool = load("""
        if TYPE_CHECKING:
            from absent_stubs import Connection, Report
            import datetime as dt
            from decimal import Decimal
            from evals import State
            Days = list[dt.date]
        @dataclass
        class Price:
            amount: "Decimal"
        def f(db: "Connection", days: "Days", price: Optional["Price"], own: "State") -> "Report":
            return f"{days[0].year} {price.amount} {own['n']}"
        it = partial(f, None)
    """)
    assert use(tool, days=["2026-01-31"], price={"amount": "1.50"}).result == "2026 1.50 3"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def it(a: 'Nowhere'): ...", '"Nowhere", which is not defined'),
        ("if TYPE_CHECKING: from absent import A\ndef it(a: 'A'): ...", "outside TYPE_CHECKING"),
        ("def it(*args, **kwargs): ...", "functools.wraps"),
        ("it = Shop.find", "method of no object"),
        ("async def it(): yield 1", "yields its results"),
        ("it = partial(find, dpot='north')", "incorrect arguments"),
    ],
)
def test_what_cannot_work_is_refused_at_load(load, source, words):
    with pytest.raises(InputError, match=words):
        load(source)

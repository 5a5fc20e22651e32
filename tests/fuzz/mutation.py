"""Random values, random edits, and the check that time grows in line with the input."""

import gc
import time

WORDS = [
    *(
        "",
        " ",
        "a",
        "word ",
        "é",
        "😀",
        "\n",
        "\r\n",
        "\n\n",
        "\u2028",
        "\0",
        '"',
        "'",
        "\\",
        "{",
        "}",
    ),
    *(
        "data: [DONE]",
        "</tool_call>",
        "<think>",
        "```",
        "$evals",
        "a line that is long enough to share",
    ),
]
_ODD = [
    None,
    True,
    0,
    -1,
    7,
    1.5,
    10**30,
    "",
    "\ud800",
    [],
    {},
    [None],
    [[]],
    [{}],
    {"$evals": [1]},
]
_SMALL, _GROWTH = 1000, 8
_NOTICEABLE_SECONDS = 0.02


def some_text(chance):
    return "".join(chance.choices(WORDS, k=chance.randint(1, 6)))


def some_object(chance, depth=2):
    def value():
        kinds = [some_text(chance), chance.randint(-9, 9), chance.random(), True, None]
        if depth and chance.random() < 0.3:
            inner = some_object(chance, depth - 1)
            return chance.choice([inner, list(inner.values())])
        return chance.choice(kinds)

    return {some_text(chance): value() for _ in range(chance.randint(0, 3))}


def spliced(chance, items, others):
    """With a few runs of items dropped, doubled, or taken from `others`."""
    items = list(items)
    for _ in range(chance.randint(1, 4)):
        at, source = chance.randint(0, len(items)), chance.choice([items, others])
        start = chance.randint(0, len(source))
        items[at : at + chance.randint(0, 3)] = source[start : start + chance.choice([0, 1, 2, 30])]
    return items


def with_odd_value(chance, value, fields):
    """A copy of JSON, with one place dropped, made odd, or given one of these (key, value)s."""
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.1:
        return chance.choice([*_ODD, chance.choice(fields)[1]])
    value, action = value.copy(), chance.random()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if action < 0.08:
        del value[key]
    elif action < 0.25 and isinstance(value, dict):
        key, usual = chance.choice(fields)
        value[key] = chance.choice([usual, chance.choice(_ODD)])
    else:
        value[key] = with_odd_value(chance, value[key], fields)
    return value


def fields_in(value):
    if isinstance(value, dict):
        yield from value.items()
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from fields_in(inner)


def check_linear(read, input_of, description):
    """Eight times the input may take three times eight as long, where a square would take 64."""

    def seconds(size):
        given = input_of(size)
        gc.disable()
        start = time.process_time()
        try:
            read(given)
        finally:
            gc.enable()
        return time.process_time() - start

    def grows_too_fast(size):
        large = seconds(size * _GROWTH)
        return large > _NOTICEABLE_SECONDS and large > 3 * _GROWTH * seconds(size)

    # A parser that reads no further than some limit grows fast below it, so look further up too.
    if grows_too_fast(_SMALL) and grows_too_fast(_SMALL * 3):
        raise TimeoutError(f"more than linear time: {description}")

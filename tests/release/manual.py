"""Reading the released manual."""

import re
import shlex


def blocks(source, language, *pages):
    """The code in these pages, or in all."""
    paths = [source / page for page in pages] or [source / "README.md", *source.glob("docs/*.md")]
    pattern = re.compile(rf"^```(?:{language})\n(.*?)^```", re.S | re.M)
    return [code for path in paths for code in pattern.findall(path.read_text())]


def commands(source, page):
    """The arguments of each `evals` command in a page's examples."""
    lines = "".join(blocks(source, "sh|console", page)).replace("\\\n", "").splitlines()
    parts = [part for line in lines for part in line.removeprefix("$ ").split(" && ")]
    return [shlex.split(part, comments=True)[1:] for part in parts if part.startswith("evals ")]


def rows(source, page, key=r"`(\w+)`"):
    """The rows of a page's tables that start with such a key, as lists of cells."""
    found = re.findall(rf"^\| {key} \|(.*)\|$", (source / page).read_text(), re.M)
    return [[first, *map(str.strip, rest.split("|"))] for first, rest in found]


def columns(source):
    """The documented SQL columns, by table."""
    tables, shared, before = {}, [], ""
    for table, _, names in rows(source, "docs/database.md"):
        shared = ["run_id", "task_id", "repeat"] if table == "trials" else shared
        before = names = names.replace(" (JSON)", "").replace("the same, and", f"{before},")
        tables[table] = [*shared, *(name.split()[0] for name in names.split(", "))]
    return tables

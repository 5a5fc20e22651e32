"""Where CI can install this copy of evals from. On PyPI, its name is someone else's package."""

import ipaddress
import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from evals.util.git import output_of, root_of
from evals.util.jsontext import JsonObject

_UNKNOWN = (
    "The workflow cannot install evals yet: this copy came from no place that CI can reach.\n"
    "Set EVALS_SOURCE in it to git+https://HOST/OWNER/REPOSITORY@COMMIT, to a wheel's URL,\n"
    "or to the ./PATH of a wheel that you commit."
)
_PLAIN_PATH = re.compile(r"[\w./~%+-]+")


def installed_from() -> JsonObject:
    """The installer's record, which a package from an index does not have."""
    try:
        record = metadata.distribution("evals-harness").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return {}
    return dict(json.loads(record or "{}"))


def source_for_ci(record: JsonObject, project: Path) -> tuple[str, str]:
    """What to give pip, which is empty if nothing will do, and what to tell the user."""
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    inside, caveat = record.get("subdirectory", ""), ""
    if url.startswith("file:"):
        path = Path(url2pathname(urlsplit(url).path), inside).resolve()
        top = root_of(path if path.is_dir() else path.parent)
        is_tracked = top and output_of(top, "ls-files", "--", str(path))
        if path.is_relative_to(project) and (path.is_file() or (top == project and is_tracked)):
            source = f"./{path.relative_to(project).as_posix()}"
            return source, f"The workflow installs evals from {source}, which must be committed."
        if not (top and is_tracked and path.is_dir()):
            return "", _UNKNOWN
        wanted = commit or output_of(top, "rev-parse", "HEAD") or ""
        url, commit = _pushed(top, wanted)
        inside = "/".join(path.relative_to(top).parts)
        if commit != wanted:
            caveat = "\nThat is older than your copy, whose newest commits are not pushed."
    elif not commit and urlsplit(url).query:  # a signed link does not work without its secret
        return "", _UNKNOWN
    if not (public := _public(url)):
        return "", _UNKNOWN
    source = f"git+{public}@{commit}" if commit else public
    source += f"#subdirectory={inside}" if inside else ""
    return source, (
        f"The workflow installs evals from {source}.{caveat}\n"
        "If that needs a login, change EVALS_SOURCE in it."
    )


def _pushed(clone: Path, commit: str) -> tuple[str, str]:
    """A remote's URL, and the commit or else its newest ancestor that the remote has."""
    remotes = (output_of(clone, "remote") or "").split()
    for remote in sorted(remotes, key=lambda name: name != "origin"):
        tips = (output_of(clone, "rev-parse", f"--remotes={remote}") or "").split()
        url = output_of(clone, "config", f"remote.{remote}.url") or ""
        if _public(url) and (shared := output_of(clone, "merge-base", commit, *tips)):
            return url, shared
    return "", ""


def _public(url: str) -> str | None:
    """As HTTPS without credentials, since CI has no SSH key. None for this machine or network."""
    try:
        parts = urlsplit(url if "://" in url else f"ssh://{url.replace(':', '/', 1)}")
        port = f":{parts.port}" if parts.port and parts.scheme == "https" else ""
    except ValueError:
        return None
    host = parts.hostname or ""
    is_remote = ":" in url and parts.scheme in ("https", "ssh") and is_public(host)
    if not (is_remote and _PLAIN_PATH.fullmatch(parts.path)):
        return None
    return f"https://{host}{port}{parts.path}"


def is_public(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host.strip(".") and not host.endswith((".local", ".localhost", ".internal"))

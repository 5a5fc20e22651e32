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

_NO_SOURCE = (
    "The workflow cannot install evals yet: this copy came from a place that CI cannot reach.\n"
    "Set EVALS_SOURCE in it to git+https://HOST/OWNER/REPOSITORY@COMMIT, to a wheel's URL,\n"
    "or to the ./PATH of a wheel that you commit."
)
_PLAIN_PATH = re.compile(r"[\w./~%+-]+")


def installed_from() -> JsonObject:
    """Return pip's record of where evals came from. A package from an index has none."""
    try:
        record = metadata.distribution("evals-harness").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return {}
    return dict(json.loads(record or "{}"))


def source_for_ci(record: JsonObject, project: Path) -> tuple[str, str]:
    """Return what to give pip, which is empty if nothing will do, and what to tell the user."""
    url = record.get("url", "")
    commit = record.get("vcs_info", {}).get("commit_id")
    subdirectory = record.get("subdirectory", "")
    if url.startswith("file:"):
        path = Path(url2pathname(urlsplit(url).path), subdirectory).resolve()
        return _source_of_path(path, commit, project)
    if urlsplit(url).query and not commit:  # a signed link does not work without its secret
        return "", _NO_SOURCE
    return _source_of_url(url, commit, subdirectory)


def _source_of_path(path: Path, commit: str | None, project: Path) -> tuple[str, str]:
    is_tracked = path.is_dir() and output_of(path, "ls-files")
    clone = root_of(path) if is_tracked else None
    if path.is_relative_to(project) and (path.is_file() or clone == project):
        source = f"./{path.relative_to(project).as_posix()}"
        return source, f"The workflow installs evals from {source}, which must be committed."
    if not clone:
        return "", _NO_SOURCE
    commit = commit or output_of(clone, "rev-parse", "HEAD") or ""
    url, pushed = _newest_pushed(clone, commit)
    source, advice = _source_of_url(url, pushed, "/".join(path.relative_to(clone).parts))
    if source and pushed != commit:
        advice += "\nThat commit is older than your copy, whose newest commits are not pushed."
    return source, advice


def _source_of_url(url: str, commit: str | None, subdirectory: str) -> tuple[str, str]:
    source = _public_url(url)
    if not source:
        return "", _NO_SOURCE
    if commit:
        source = f"git+{source}@{commit}"
    if subdirectory:
        source += f"#subdirectory={subdirectory}"
    advice = "If that needs a login, change EVALS_SOURCE in it."
    return source, f"The workflow installs evals from {source}.\n{advice}"


def _newest_pushed(clone: Path, commit: str) -> tuple[str, str]:
    """Return a remote's URL, and the commit or else its newest ancestor that the remote has."""
    remotes = (output_of(clone, "remote") or "").split()
    for remote in sorted(remotes, key=lambda name: name != "origin"):
        tips = (output_of(clone, "rev-parse", f"--remotes={remote}") or "").split()
        url = output_of(clone, "config", f"remote.{remote}.url") or ""
        pushed = output_of(clone, "merge-base", commit, *tips)
        if pushed and _public_url(url):
            return url, pushed
    return "", ""


def _public_url(url: str) -> str | None:
    """Rewrite a URL as HTTPS without credentials, since CI has no SSH key. None if it is local."""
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

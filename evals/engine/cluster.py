"""Workers on Ray. Ray places the actors, and restarts those that are lost."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

from evals.config.code import named_files
from evals.config.sources import load_suite_of, restore_changes
from evals.config.spec import RunSpec
from evals.engine.relay import MOST_LOSSES, Remote, WorkerLost
from evals.engine.worker import Worker
from evals.util.errors import InputError, describe
from evals.util.interrupts import keeping_signal_handlers
from evals.util.text import clip

OWN_CLUSTER = "local"
"""The address that starts a cluster on this machine."""
_NOT_SHIPPED = [".evals", ".env", ".git", ".venv", "venv", "reports", "*.db", "*.db-*"]
_RESTART_SECONDS = 1
_CLOSING_SECONDS = 30


class _Actor:
    def __init__(self, ray: Any, handle: Any) -> None:
        self._ray, self._handle = ray, handle

    async def call(self, method: str, *arguments: Any) -> Any:
        remote = getattr(self._handle, method)
        if method == "begin":  # waits for an actor that is being restarted
            remote = remote.options(max_task_retries=MOST_LOSSES)
        try:
            return await remote.remote(*arguments)
        except self._ray.exceptions.RayError as error:
            await asyncio.sleep(_RESTART_SECONDS)
            raise WorkerLost(describe(getattr(error, "cause", None) or error)) from error


@contextlib.asynccontextmanager
async def open_cluster(address: str, specs: Sequence[RunSpec]) -> AsyncIterator[Sequence[Remote]]:
    for spec in specs:
        _check_shippable(spec, specs[0].folder)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise InputError(
            '--executor ray needs the extra "ray": pip install "path/to/clone[ray]".'
        ) from None
    own = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    options = own if address == OWN_CLUSTER else {}
    try:
        runtime = {"working_dir": str(specs[0].folder), "excludes": _NOT_SHIPPED}
        with keeping_signal_handlers():
            ray.init(address, runtime_env=runtime, logging_level="ERROR", **options)
    except Exception as error:
        raise InputError(f"cannot use Ray at {address}: {clip(str(error), 300)}") from error
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(ray.shutdown)
        actors = _start_actors(ray, specs[0].concurrency)
        stack.push_async_callback(_close, actors)
        yield actors


async def _close(actors: Sequence[_Actor]) -> None:
    """Have the workers tear down what they hold, also after Ctrl-C."""
    closings = asyncio.gather(*(actor.call("close") for actor in actors), return_exceptions=True)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(closings, _CLOSING_SECONDS)


def _start_actors(ray: Any, most: int) -> list[_Actor]:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    # They claim no CPU, so that a lost node's actors fit on the nodes that remain. They claim
    # a little memory, since Ray places an actor that claims nothing at random.
    claims = {"num_cpus": 0, "memory": 2**20}
    actor = ray.remote(**claims, max_restarts=-1, max_concurrency=10_000)(Worker)
    nodes = _node_of_each_cpu(ray.nodes())[:most]
    places = [NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes]
    return [_Actor(ray, actor.options(scheduling_strategy=place).remote()) for place in places]


def _node_of_each_cpu(nodes: list[dict[str, Any]]) -> list[str]:
    """List each node once for each of its CPUs, in turns. A cluster with no CPU yet gets one."""
    cpus = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in nodes if node["Alive"]}
    places = []
    for turn in range(max(cpus.values())):
        places += [id for id in cpus if turn < cpus[id]]
    return places or list(cpus)[:1]


def _check_shippable(spec: RunSpec, folder: Path) -> None:
    source = spec.source
    if source is None:
        raise InputError("Ray workers load agents from files, and this one has none.")
    if spec.folder != folder:
        raise InputError("Ray workers get one folder, and these runs were made in several.")
    # This raises if a --set held a key, which workers do not get.
    restore_changes(source, load_suite_of(source), again=[])
    for path in (source.suite, source.agent, *named_files(spec.agent.checked())):
        if isinstance(path, str) and (Path(path).is_absolute() or ".." in Path(path).parts):
            raise InputError(
                f"Ray workers get the working directory alone, so name {path} from inside it."
            )

"""Tools of MCP servers, through the official SDK."""

import asyncio
import contextlib
import os
import re
import shutil
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from evals.core.agent_sections import McpServer
from evals.core.request import ToolSchema
from evals.core.trace import BadSetup, StopReason, TrialEnded
from evals.secrets import hide_in_error, secrets_in, without_secrets
from evals.tools.json_schema import check_arguments
from evals.tools.mcp_http import Refused, RetryingClient
from evals.tools.tool import Tool, ToolOutput
from evals.util import jsontext
from evals.util.errors import InputError, describe, suggest
from evals.util.jsontext import JsonObject
from evals.util.processes import with_keeper

START_SECONDS = 60
_CLOSING_SECONDS = 15
_MOST_PAGES = 1000
_MAX_REPLY_BYTES = 64 * 2**20


class Server:
    def __init__(self, settings: McpServer) -> None:
        for name in [*settings.pass_env, settings.token_env]:
            if name and name not in os.environ:
                raise InputError(
                    f"the MCP server needs {name}. Set it in the environment or in .env."
                )
        self.settings = settings
        shown = without_secrets(settings.model_dump())
        self.name = shown["url"] or " ".join(shown["command"][:2])
        self.connection: ContextVar[_Connection] = ContextVar("connection")
        self._shared: _Connection | None = None
        self._repeatable: set[str] = set()

    def list_tools(self) -> list[Tool]:
        """Start the server once and list its tools, so that a bad one is found early."""
        try:
            with ThreadPoolExecutor(1) as thread:
                listed = thread.submit(asyncio.run, self._list()).result()
        except TrialEnded as error:
            raise InputError(str(error)) from error
        by_name = {tool.name: tool for tool in listed}
        for tool in listed:
            hints = tool.annotations
            if hints and (hints.read_only_hint or hints.idempotent_hint):
                self._repeatable.add(tool.name)
        allowed = by_name if self.settings.allow is None else self.settings.allow
        for name in allowed:
            if name not in by_name:
                raise InputError(f'the MCP server has no tool "{name}". {suggest(name, by_name)}')
        return [_McpTool(self, by_name[name]) for name in allowed]

    @contextlib.asynccontextmanager
    async def for_trial(self) -> AsyncIterator[None]:
        """Give a trial one connection, so that it never goes on with a restarted server."""
        if self.settings.scope == "trial":
            connection = _Connection(self)
        elif self._shared is None or self._shared.lost:
            lost, connection = self._shared, _Connection(self)
            self._shared = connection
            if lost:
                await lost.close()
        else:
            connection = self._shared
        self.connection.set(connection)
        try:
            await connection.client()
            yield
        finally:
            if self.settings.scope == "trial":
                await connection.close()

    async def close(self) -> None:
        if self._shared:
            await self._shared.close()
            self._shared = None

    def failure(self, what: str, error: BaseException) -> TrialEnded:
        """Return the ending for a trial whose server failed. `what` follows the server's name."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConnectionClosedError):
            error = error.__cause__ or error
        if isinstance(error, Refused) and error.is_bad_token:
            name = self.settings.token_env
            advice = f"Check the token in {name}" if name else 'Give it a token with "token_env"'
            return BadSetup(f"The MCP server {self.name} denies access ({error}). {advice}.")
        token = os.environ.get(self.settings.token_env or "", "")
        reason = str(error) if isinstance(error, Refused) else describe(error)
        reason = hide_in_error(reason, [*secrets_in(self.settings.model_dump()), token])
        return TrialEnded(StopReason.ERROR, f"The MCP server {self.name} {what} ({reason}).")

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        settings = self.settings
        async with contextlib.AsyncExitStack() as stack:
            transport: Any
            if settings.command:
                program, *arguments = with_keeper(_resolved(settings.command, settings.folder))
                parameters = StdioServerParameters(
                    command=program,
                    args=arguments,
                    env={name: os.environ[name] for name in settings.pass_env},
                    cwd=settings.folder,
                )
                transport = stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr)
            else:
                token = os.environ.get(settings.token_env or "")
                http = await stack.enter_async_context(RetryingClient(token, self._repeatable))
                transport = streamable_http_client(
                    settings.url or "",
                    http_client=http,
                    max_sse_event_size=_MAX_REPLY_BYTES,
                    keep_open_on_network_error=True,  # so one trial's request fails, and not all
                )
            yield await stack.enter_async_context(Client(transport, validate_tool_results=False))

    async def _list(self) -> list[types.Tool]:
        connection = _Connection(self)
        try:
            client = await connection.client()
            tools, cursor = [], None
            for _ in range(_MOST_PAGES):
                page = await asyncio.wait_for(client.list_tools(cursor=cursor), START_SECONDS)
                tools += page.tools
                cursor = page.next_cursor
                if not cursor:
                    return tools
            raise InputError(f"the MCP server's list of tools has over {_MOST_PAGES} pages.")
        except (TimeoutError, MCPError) as error:
            raise self.failure("did not list its tools", error) from error
        finally:
            await connection.close()


def _resolved(command: list[str], folder: str | None) -> list[str]:
    """Return the command to run. Raises FileNotFoundError if its program does not exist."""
    program, *arguments = command
    if program == "python":
        return [sys.executable, *arguments]
    path = os.path.join(folder or "", program) if os.sep in program else program
    if not shutil.which(path):
        raise FileNotFoundError(f'there is no program "{program}"')
    return command


class _Connection:
    """Holds the SDK's client in a task of its own, as the task that opens it must close it."""

    def __init__(self, server: Server) -> None:
        self.lost = False
        self._server = server
        self._client: Client | None = None
        self._error: BaseException = TimeoutError(f"no answer in {START_SECONDS} s")
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._hold())

    async def client(self) -> Client:
        if not self._settled.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), START_SECONDS)
        if self._client is None or self.lost:
            self.lost = True
            raise self._server.failure("is gone" if self._client else "did not start", self._error)
        return self._client

    def lose(self, error: BaseException) -> TrialEnded:
        self.lost, self._error = True, error
        return self._server.failure("is gone", error)

    async def close(self) -> None:
        self._closing.set()
        if self._client is None:
            self._task.cancel()
        await asyncio.wait([self._task], timeout=_CLOSING_SECONDS)
        self._task.cancel()

    async def _hold(self) -> None:
        try:
            async with self._server.connect() as self._client:
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self.lose(error)
        finally:
            self._settled.set()


class _McpTool(Tool):
    def __init__(self, server: Server, listed: types.Tool) -> None:
        self.service = self._server = server
        self._name = listed.name
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", listed.name)[:64]
        self.schema = ToolSchema(name, listed.description or "", listed.input_schema)
        hints = listed.annotations
        if hints and (hints.read_only_hint is not None or hints.destructive_hint):
            self.effect = "read" if hints.read_only_hint else "write"

    async def run(self, arguments: JsonObject, state: JsonObject) -> ToolOutput:
        check_arguments(arguments, self.schema)
        connection = self._server.connection.get()
        try:
            result = await (await connection.client()).call_tool(self._name, arguments)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            if isinstance(error.__cause__, Refused) and error.__cause__.is_temporary:
                what = f"did not answer a call of {self._name}"
                raise self._server.failure(what, error) from error
            raise connection.lose(error) from error
        except MCPError as error:
            if error.code == types.PARSE_ERROR:
                raise self._server.failure("sent a reply that cannot be read", error) from error
            return ToolOutput(error=str(error))
        return _output(result)


def _output(result: types.CallToolResult) -> ToolOutput:
    texts, images = [], []
    for part in result.content:
        if isinstance(part, types.ImageContent):
            images.append(f"data:{part.mime_type};base64,{part.data}")
        else:
            inner = getattr(part, "resource", part)
            text = getattr(inner, "text", None)
            label = f"{part.type} {getattr(inner, 'uri', '')}".strip()
            texts.append(f"[{label}]" if text is None else text)
    if not texts and result.structured_content is not None:
        texts.append(jsontext.show(result.structured_content))
    text = "\n".join(texts)
    if result.is_error:
        return ToolOutput(error=text or "The tool failed.")
    return ToolOutput(text, tuple(images))

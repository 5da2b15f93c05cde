"""The calls of `sbx_run`, for asyncio. Cancelling one stops its command."""

import asyncio
import contextlib
import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import IO, Self, Unpack

from . import _calls
from ._calls import AnyStage, Command, Parameter
from ._options import CommandOptions, Options, Path, Paths, SqlOptions
from ._results import Diff, Result, SqlResult, Stage, Stream, Verdict

__all__ = [
    "OnAsk",
    "OnOutput",
    "Sandbox",
    "apply",
    "check",
    "diff",
    "discard",
    "run",
    "sql",
    "stages",
    "undo",
]

OnAsk = Callable[[Verdict], bool | Awaitable[bool]]
OnOutput = Callable[[Stream, str], object]


async def run(
    command: Command,
    *,
    input: str | bytes | None = None,
    on_ask: OnAsk | None = None,
    on_output: OnOutput | None = None,
    **options: Unpack[Options],
) -> Result:
    """As `sbx_run.run`. `on_ask` and `on_output` may be coroutine functions."""
    call = _calls.run(command, input, options, streams=on_output is not None)
    reply = await (_finish(call) if on_output is None else _stream(call, on_output))
    result = reply.read(Result)
    if scan_id := await _approval(result, on_ask):
        options["approve"] = scan_id
        return await run(command, input=input, on_output=on_output, **options)
    return result


async def check(
    command: Command | None = None, *, sql: str | None = None, **options: Unpack[Options]
) -> Verdict:
    """As `sbx_run.check`."""
    return (await _finish(_calls.check(command, sql, options))).read(Verdict)


async def sql(
    text: str | None = None,
    params: Sequence[Parameter] = (),
    *,
    input: str | bytes | None = None,
    on_ask: OnAsk | None = None,
    **options: Unpack[SqlOptions],
) -> SqlResult:
    """As `sbx_run.sql`."""
    result = (await _finish(_calls.sql(text, params, input, options))).read(SqlResult)
    if scan_id := await _approval(result, on_ask):
        options["approve"] = scan_id
        return await sql(text, params, input=input, **options)
    return result


async def stages(cwd: Path | None = None) -> list[Stage]:
    """As `sbx_run.stages`."""
    return (await _finish(_calls.stages(cwd))).read_each(Stage)


async def diff(stage: AnyStage, paths: Paths = (), *, cwd: Path | None = None) -> Diff:
    """As `sbx_run.diff`."""
    reply = await _finish(_calls.changes("diff", stage, paths, cwd))
    return Diff(reply.stdout, reply.lines())


async def apply(stage: AnyStage, paths: Paths = (), *, cwd: Path | None = None) -> list[str]:
    """As `sbx_run.apply`."""
    return (await _finish(_calls.changes("apply", stage, paths, cwd))).lines()


async def undo(stage: AnyStage, paths: Paths = (), *, cwd: Path | None = None) -> list[str]:
    """As `sbx_run.undo`."""
    return (await _finish(_calls.changes("undo", stage, paths, cwd))).lines()


async def discard(stage: AnyStage) -> list[str]:
    """As `sbx_run.discard`."""
    return (await _finish(_calls.changes("discard", stage))).lines()


class Sandbox(_calls.Named):
    """As `sbx_run.Sandbox`, for `async with`."""

    async def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        on_ask: OnAsk | None = None,
        on_output: OnOutput | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        return await run(
            command, input=input, on_ask=on_ask, on_output=on_output, **self._with(options)
        )

    async def check(self, command: Command, **options: Unpack[CommandOptions]) -> Verdict:
        return await check(command, **self._with(options))

    async def stop(self) -> None:
        self.notices += (await _finish(self._stop())).lines()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()


async def _approval(result: Result | SqlResult, on_ask: OnAsk | None) -> str | None:
    if not (on_ask and (verdict := _calls.question(result))):
        return None
    answer = on_ask(verdict)
    is_yes = _calls.is_yes(await answer if inspect.isawaitable(answer) else answer)
    return verdict.scan_id if is_yes else None


async def _finish(call: _calls.Call) -> _calls.Reply:
    process = await asyncio.create_subprocess_exec(*call.argv, **call.settings())
    # Shielded, so that the pipes are still read while a cancelled command ends.
    talk = asyncio.ensure_future(process.communicate(call.input))
    try:
        stdout, stderr = await asyncio.shield(talk)
    except BaseException:
        await _end(process, talk)
        raise
    return _calls.Reply(await process.wait(), stdout, stderr)


async def _stream(call: _calls.Call, on_output: OnOutput) -> _calls.Reply:
    """This task reads stdout and calls back, while another sees to stdin and stderr."""
    ours, theirs = os.pipe()
    with os.fdopen(ours, "rb", buffering=0) as pipe:
        try:
            settings = {**call.settings(), "stdout": theirs}
            process = await asyncio.create_subprocess_exec(*call.argv, **settings)
        finally:
            os.close(theirs)
        talk = asyncio.ensure_future(process.communicate(call.input))
        result = b""
        try:
            async with _lines_of(pipe) as lines:
                while line := await _next_line(lines):
                    if not (piece := _calls.piece(line)):
                        result = line
                    elif inspect.isawaitable(answer := on_output(*piece)):
                        await answer
            _, stderr = await asyncio.shield(talk)
        except BaseException:
            await _end(process, talk)
            raise
    return _calls.Reply(await process.wait(), result, stderr)


@contextlib.asynccontextmanager
async def _lines_of(pipe: IO[bytes]) -> AsyncIterator[asyncio.StreamReader]:
    """The pipe is closed afterwards, so that sbx does not wait for a reader that has left."""
    reader = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, pipe)
    try:
        yield reader
    finally:
        transport.close()


async def _next_line(reader: asyncio.StreamReader) -> bytes:
    """Unlike `readline`, it takes a line that is longer than the reader's buffer."""
    line = bytearray()
    while True:
        try:
            return bytes(line + await reader.readuntil())
        except asyncio.LimitOverrunError as full:
            line += await reader.readexactly(full.consumed)
        except asyncio.IncompleteReadError as end:
            return bytes(line + end.partial)


async def _end(
    process: asyncio.subprocess.Process, talk: asyncio.Future[tuple[bytes, bytes]]
) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.terminate()
        if not (await asyncio.wait([talk], timeout=_calls.GRACE))[0]:
            process.kill()
    await process.wait()

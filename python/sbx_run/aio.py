"""The calls of `sbx_run`, for asyncio. Cancelling one stops its command."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Self, Unpack

from . import _calls
from ._calls import Command, Parameter
from ._options import CommandOptions, Options, SqlOptions
from ._results import Result, SqlResult, Verdict

__all__ = ["OnAsk", "Sandbox", "check", "run", "sql"]

OnAsk = Callable[[Verdict], bool | Awaitable[bool]]


async def run(
    command: Command,
    *,
    input: str | bytes | None = None,
    on_ask: OnAsk | None = None,
    **options: Unpack[Options],
) -> Result:
    """As `sbx_run.run`. `on_ask` may be a coroutine function."""
    result = (await _finish(_calls.run(command, input, options))).read(Result)
    if scan_id := await _approval(result, on_ask):
        options["approve"] = scan_id
        return await run(command, input=input, **options)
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


class Sandbox(_calls.Named):
    """As `sbx_run.Sandbox`, for `async with`."""

    async def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        on_ask: OnAsk | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        return await run(command, input=input, on_ask=on_ask, **self._with(options))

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
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
            if not (await asyncio.wait([talk], timeout=_calls.GRACE))[0]:
                process.kill()
        await process.wait()
        raise
    return _calls.Reply(await process.wait(), stdout, stderr)

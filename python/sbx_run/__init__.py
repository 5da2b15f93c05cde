"""Run commands and SQL through sbx. `sbx_run.aio` has the same calls for asyncio."""

import subprocess
from collections.abc import Callable, Sequence
from typing import Self, Unpack

from . import _calls
from ._calls import Command, Error, Parameter
from ._options import CommandOptions, Options, SqlOptions
from ._results import (
    Denial,
    Finding,
    Leftovers,
    Result,
    Rows,
    RunsLater,
    SqlResult,
    Staged,
    Verdict,
)

__all__ = [
    "Command",
    "CommandOptions",
    "Denial",
    "Error",
    "Finding",
    "Leftovers",
    "OnAsk",
    "Options",
    "Result",
    "Rows",
    "RunsLater",
    "Sandbox",
    "SqlOptions",
    "SqlResult",
    "Staged",
    "Verdict",
    "check",
    "run",
    "sql",
]

OnAsk = Callable[[Verdict], bool]


def run(
    command: Command,
    *,
    input: str | bytes | None = None,
    on_ask: OnAsk | None = None,
    **options: Unpack[Options],
) -> Result:
    """Run shell text, or a program and its arguments. A failure or a refusal is a result."""
    result = _finish(_calls.run(command, input, options)).read(Result)
    if on_ask and (verdict := _calls.question(result)) and _calls.is_yes(on_ask(verdict)):
        options["approve"] = verdict.scan_id
        return run(command, input=input, **options)
    return result


def check(
    command: Command | None = None, *, sql: str | None = None, **options: Unpack[Options]
) -> Verdict:
    """Give the verdict on a command or on SQL, and run nothing."""
    return _finish(_calls.check(command, sql, options)).read(Verdict)


def sql(
    text: str | None = None,
    params: Sequence[Parameter] = (),
    *,
    input: str | bytes | None = None,
    on_ask: OnAsk | None = None,
    **options: Unpack[SqlOptions],
) -> SqlResult:
    """Run one statement, or a `file`, on PostgreSQL. `params` are `$1`, `$2` and so on."""
    result = _finish(_calls.sql(text, params, input, options)).read(SqlResult)
    if on_ask and (verdict := _calls.question(result)) and _calls.is_yes(on_ask(verdict)):
        options["approve"] = verdict.scan_id
        return sql(text, params, input=input, **options)
    return result


class Sandbox(_calls.Named):
    """A named sandbox. Its first command starts it, and leaving the `with` block stops it."""

    def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        on_ask: OnAsk | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        return run(command, input=input, on_ask=on_ask, **self._with(options))

    def check(self, command: Command, **options: Unpack[CommandOptions]) -> Verdict:
        return check(command, **self._with(options))

    def stop(self) -> None:
        """End its processes. `notices` then says what was staged or kept."""
        self.notices += _finish(self._stop()).lines()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _finish(call: _calls.Call) -> _calls.Reply:
    with subprocess.Popen(call.argv, **call.settings()) as process:
        try:
            stdout, stderr = process.communicate(call.input)
        except BaseException:
            process.terminate()
            try:
                process.communicate(timeout=_calls.GRACE)
            except subprocess.TimeoutExpired:
                process.kill()
            raise
    return _calls.Reply(process.returncode, stdout, stderr)

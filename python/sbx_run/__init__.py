"""Run commands and SQL through sbx. `sbx_run.aio` has the same calls for asyncio."""

import os
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, Unpack

from . import _calls
from ._calls import AnyStage, Command, Error, Parameter
from ._options import CommandOptions, Options, Path, Paths, SqlOptions
from ._results import (
    Denial,
    Diff,
    Finding,
    Leftovers,
    Result,
    Rows,
    RunsLater,
    SqlResult,
    Stage,
    Staged,
    Stream,
    Verdict,
)

__all__ = [
    "Command",
    "CommandOptions",
    "Denial",
    "Diff",
    "Error",
    "Finding",
    "Leftovers",
    "OnAsk",
    "OnOutput",
    "Options",
    "Result",
    "Rows",
    "RunsLater",
    "Sandbox",
    "SqlOptions",
    "SqlResult",
    "Stage",
    "Staged",
    "Stream",
    "Verdict",
    "apply",
    "check",
    "diff",
    "discard",
    "run",
    "sql",
    "stages",
    "undo",
]

OnAsk = Callable[[Verdict], bool]
OnOutput = Callable[[Stream, str], object]


def run(
    command: Command,
    *,
    input: str | bytes | None = None,
    on_ask: OnAsk | None = None,
    on_output: OnOutput | None = None,
    **options: Unpack[Options],
) -> Result:
    """Run shell text, or a program and its arguments. A failure or a refusal is a result."""
    call = _calls.run(command, input, options, streams=on_output is not None)
    result = (_finish(call) if on_output is None else _stream(call, on_output)).read(Result)
    if on_ask and (verdict := _calls.question(result)) and _calls.is_yes(on_ask(verdict)):
        options["approve"] = verdict.scan_id
        return run(command, input=input, on_output=on_output, **options)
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


def stages(cwd: Path | None = None) -> list[Stage]:
    """The stages of a workspace that have something to apply, the latest first."""
    return _finish(_calls.stages(cwd)).read_each(Stage)


def diff(stage: AnyStage, paths: Paths = (), *, cwd: Path | None = None) -> Diff:
    """What `apply` would do, to these files and folders or to all. They start at `cwd`."""
    reply = _finish(_calls.changes("diff", stage, paths, cwd))
    return Diff(reply.stdout, reply.lines())


def apply(stage: AnyStage, paths: Paths = (), *, cwd: Path | None = None) -> list[str]:
    """Make a stage's changes, and give what sbx said. An edit in the way raises `Error`."""
    return _finish(_calls.changes("apply", stage, paths, cwd)).lines()


def undo(stage: AnyStage, paths: Paths = (), *, cwd: Path | None = None) -> list[str]:
    """Take the stage's last `apply` back, in the same way."""
    return _finish(_calls.changes("undo", stage, paths, cwd)).lines()


def discard(stage: AnyStage) -> list[str]:
    """Throw away what is still staged."""
    return _finish(_calls.changes("discard", stage)).lines()


class Sandbox(_calls.Named):
    """A named sandbox. Its first command starts it, and leaving the `with` block stops it."""

    def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        on_ask: OnAsk | None = None,
        on_output: OnOutput | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        return run(command, input=input, on_ask=on_ask, on_output=on_output, **self._with(options))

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


def _stream(call: _calls.Call, on_output: OnOutput) -> _calls.Reply:
    """This thread reads stdout and calls back, while another sees to stdin and stderr."""
    ours, theirs = os.pipe()
    with open(ours, "rb") as lines, ThreadPoolExecutor(1) as pool:
        try:
            process = subprocess.Popen(call.argv, **{**call.settings(), "stdout": theirs})
        finally:
            os.close(theirs)
        talk = pool.submit(process.communicate, call.input)
        result = b""
        try:
            for line in lines:
                if piece := _calls.piece(line):
                    on_output(*piece)
                else:
                    result = line
            stderr = talk.result()[1]
        except BaseException:
            process.terminate()
            # Otherwise sbx would wait for a reader.
            lines.close()
            try:
                talk.exception(timeout=_calls.GRACE)
            except TimeoutError:
                process.kill()
            raise
    return _calls.Reply(process.returncode, result, stderr)

"""What to start and how to read its answer, for the blocking calls and for asyncio alike."""

import functools
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Unpack

from ._options import CommandOptions, Options, Path, Paths, SqlOptions, flags
from ._results import Result, SqlResult, Stage, Staged, Stream, T, Verdict, load

Command = str | Sequence[Path]
AnyStage = Stage | Staged | str
Parameter = str | int | float | Decimal

GRACE = 10
"""Seconds between TERM, after which sbx still saves a stage and leftovers, and KILL."""


class Error(Exception):
    """sbx is missing, gave no result, or could not do what was asked of a stage."""


@dataclass(frozen=True)
class Call:
    argv: list[str]
    input: bytes | None = None
    keep_fd: Sequence[int] = ()
    env: dict[str, str] | None = None
    cwd: Path | None = None

    def settings(self) -> dict[str, Any]:
        """No stream is a terminal, so sbx asks nobody itself."""
        return {
            "stdin": subprocess.DEVNULL if self.input is None else subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "pass_fds": self.keep_fd,
            "env": self.env,
            "cwd": self.cwd,
        }


@dataclass(frozen=True)
class Reply:
    status: int
    stdout: bytes
    stderr: bytes

    def read(self, kind: type[T]) -> T:
        try:
            return load(kind, json.loads(self.stdout))
        except (ValueError, TypeError) as cause:
            raise self._error() from cause

    def read_each(self, kind: type[T]) -> list[T]:
        if self.status != 0:
            raise self._error()
        return [load(kind, json.loads(line)) for line in self.stdout.splitlines()]

    def lines(self) -> list[str]:
        if self.status != 0:
            raise self._error()
        said = self.stderr.decode(errors="replace")
        return [line.removeprefix("sbx: ") for line in said.splitlines()]

    def _error(self) -> Error:
        said = self.stderr.decode(errors="replace").strip()
        return Error(said or f"sbx ended with status {self.status}, and gave no result")


class Named:
    def __init__(self, name: str | None = None, **options: Unpack[Options]) -> None:
        self.name = name or options.get("join") or f"py-{uuid.uuid4().hex[:12]}"
        self.notices: list[str] = []
        # A name belongs to a workspace, so a later chdir must not change which one this is.
        self._folder = os.path.abspath(options.get("cwd") or ".")
        self._options: Options = {**options, "cwd": self._folder, "join": self.name}

    def _with(self, options: CommandOptions) -> Options:
        if shared := options.keys() - CommandOptions.__optional_keys__:
            raise TypeError(f"{min(shared)!r} is not an option of one command in a sandbox")
        # With -C, a folder could be a workspace of its own, and so name another sandbox.
        merged: Options = {**self._options, **options, "cwd": self._folder}
        if folder := options.get("cwd"):
            merged["start_in"] = folder
        return merged

    def _stop(self) -> Call:
        return Call([_program(), "stop", "--", self.name], cwd=self._folder)


def run(command: Command, input: str | bytes | None, options: Options, streams: bool) -> Call:
    argv = [_program(), "run", "--json", *flags(options, Options.__optional_keys__)]
    if streams:
        argv.append("--stream")
    return Call(argv + _subject(command), _bytes(input), options.get("keep_fd", ()))


def check(command: Command | None, sql: str | None, options: Options) -> Call:
    if (command is None) == (sql is None):
        raise TypeError("give either a command or sql")
    argv = [_program(), "check", "--json", *flags(options, Options.__optional_keys__)]
    return Call(argv + ([f"--sql={sql}"] if command is None else _subject(command)))


def sql(
    text: str | None, params: Sequence[Parameter], input: str | bytes | None, options: SqlOptions
) -> Call:
    if isinstance(params, str | bytes) or not all(isinstance(it, Parameter) for it in params):
        raise TypeError("params is a sequence of strings and numbers")
    # The URL may hold a password, which the process list would show.
    database = options.get("database")
    env = None if database is None else {**os.environ, "SBX_DATABASE_URL": database}
    given = flags({**options, "database": None}, SqlOptions.__optional_keys__)
    argv = [_program(), "sql", "--json", *given, *(f"--param={value}" for value in params), "--"]
    return Call(argv + ([] if text is None else [text]), _bytes(input), env=env)


def stages(cwd: Path | None) -> Call:
    return Call([_program(), "changes", "list", "--json"], cwd=cwd)


def changes(verb: str, stage: AnyStage, paths: Paths = (), cwd: Path | None = None) -> Call:
    name = stage if isinstance(stage, str) else stage.id
    # sbx would read anything else as a path, in the latest stage.
    if not re.fullmatch("[0-9a-f]{8}", name):
        raise ValueError(f"{name!r} is not the id of a stage")
    each = [paths] if isinstance(paths, str | os.PathLike) else paths
    return Call([_program(), "changes", verb, "--", name, *map(os.fsdecode, each)], cwd=cwd)


def piece(line: bytes) -> tuple[Stream, str] | None:
    """The output that a line of `--stream` holds. None for the result, or a line cut short."""
    if not (line.startswith(b'{"stream":') and line.endswith(b"\n")):
        return None
    event = json.loads(line)
    return event["stream"], event["text"]


def question(result: Result | SqlResult) -> Verdict | None:
    """The verdict, if approval would let it run."""
    verdict = result.verdict
    return (
        verdict if result.outcome == "refused" and verdict and verdict.decision == "ask" else None
    )


def is_yes(answer: object) -> bool:
    """Anything but a bool is a mistake: "no" and an unawaited coroutine are both true."""
    if not isinstance(answer, bool):
        raise TypeError(f"on_ask must give a bool, not {type(answer).__name__}")
    return answer


def _subject(command: Command) -> list[str]:
    return ["-c", command] if isinstance(command, str) else ["--", *map(os.fsdecode, command)]


def _bytes(input: str | bytes | None) -> bytes | None:
    return input.encode() if isinstance(input, str) else input


@functools.cache
def _program() -> str:
    """The sbx that was installed with this module, else the one on PATH."""
    for package in importlib.metadata.distributions(name="sbx-run"):
        for file in package.files or ():
            if file.name == "sbx" and os.path.isfile(file.locate()):
                return os.path.abspath(file.locate())
    if found := shutil.which("sbx"):
        return os.path.abspath(found)
    raise Error("the sbx program is not installed")

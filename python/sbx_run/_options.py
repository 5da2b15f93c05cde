"""The program's options, as keyword arguments."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

Path = str | os.PathLike[str]
Paths = Path | Sequence[Path]
Words = str | Sequence[str]
Ports = int | str | Sequence[int | str]


class _Shared(TypedDict, total=False):
    timeout: float | str | None
    task: str | None
    approve: str | None
    yes: bool


class CommandOptions(_Shared, total=False):
    """What may differ among the commands of one named sandbox. `cwd` is `--start-in` there."""

    cwd: Path | None
    checkpoint: bool | float | str | None
    env: Words | Mapping[str, str]
    max_output: int | str | None
    keep_fd: Sequence[int]


class Options(CommandOptions, total=False):
    """The options of `sbx run` and `sbx check`. `cwd` is `-C`."""

    start_in: Path | None
    profile: Path | None
    read: Paths
    write: Paths
    hide: Paths
    home: str | None
    net: bool
    allow_host: Words
    ask: bool
    allow_request: Words
    secret: Words
    git_login: Words
    ssh_agent: bool | Path
    connect: Ports
    publish: Ports
    memory: int | str | None
    level: int | None
    userns: bool
    container: bool
    join: str | None
    backend: str | None
    bwrap: Path | None
    target: str | None
    sync: bool
    stage: bool
    onto: str | None
    explain: bool


class SqlOptions(_Shared, total=False):
    """The options of `sbx sql`."""

    database: str | None
    file: Path | None
    no_transaction: bool
    max_rows: int | None
    read_write: bool
    profile: Path | None
    level: int | None


def flags(options: Mapping[str, object], known: frozenset[str]) -> Iterator[str]:
    """Each value is attached to its flag, so that none can be read as another flag."""
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"there is no option {name!r} here")
        flag = "-C" if name == "cwd" else "--" + name.replace("_", "-")
        if isinstance(value, Mapping):
            yield from (f"{flag}={key}={item}" for key, item in value.items())
        elif isinstance(value, Sequence) and not isinstance(value, str | bytes):
            yield from (f"{flag}={_word(item)}" for item in value)
        elif value is True:
            yield flag
        elif value is not None and value is not False:
            yield f"{flag}={_word(value)}"


def _word(value: object) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return str(value)
    raise TypeError(f"an option cannot be of type {type(value).__name__}")

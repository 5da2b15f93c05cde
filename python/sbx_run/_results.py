"""The objects that `--json` prints, under the same names."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

Tier = Literal["SAFE", "MODERATE", "HIGH", "CRITICAL"]
Outcome = Literal["exited", "signaled", "timeout", "refused", "error"]
Stream = Literal["stdout", "stderr"]


@dataclass(frozen=True)
class Finding:
    rule: str
    tier: Tier
    message: str
    line: int
    column: int
    file: str | None = None
    contained: bool = False


@dataclass(frozen=True)
class Verdict:
    tier: Tier
    decision: Literal["allow", "ask", "block"]
    backend: str
    scan_id: str
    parsed: bool
    findings: list[Finding]


@dataclass(frozen=True)
class Denial:
    access: str
    target: str
    count: int
    examples: list[str]
    rule: str
    allow: list[str]
    message: str


@dataclass(frozen=True)
class RunsLater:
    path: str
    when: str


@dataclass(frozen=True)
class Staged:
    id: str
    added: int
    modified: int
    deleted: int
    withheld: list[str]
    runs_later: list[RunsLater] = field(default_factory=list)
    git_config: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Stage:
    """A line of `sbx changes list --json`."""

    id: str
    time: str
    workspace: str
    command: str
    changes: Staged | None
    applied: str | None


@dataclass(frozen=True)
class Diff:
    """A patch that `git apply` accepts, and what it cannot express. Files may hold any bytes."""

    patch: bytes
    notices: list[str]


@dataclass(frozen=True)
class Leftovers:
    id: str
    paths: list[str]
    files: int
    bytes: int


@dataclass(frozen=True)
class Result:
    """How a run went."""

    outcome: Outcome
    success: bool
    exit_code: int
    signal: int | None
    stdout: str
    stderr: str
    truncated: bool
    stdout_end: str | None
    stderr_end: str | None
    output: Any
    duration_ms: int
    backend: str | None
    verdict: Verdict | None
    error: str | None
    limit: str | None
    hints: list[str]
    denials: list[Denial] | None
    notices: list[str]
    staged: Staged | None
    runs_later: list[RunsLater]
    leftovers: Leftovers | None
    checkpoint: str | None
    peak_memory: int | None
    cpu_ms: int | None


@dataclass(frozen=True)
class Rows:
    """The result of a query that is not its file's last statement."""

    columns: list[str]
    rows: list[list[Any]]
    row_count: int


@dataclass(frozen=True)
class SqlResult:
    """How SQL went."""

    success: bool
    outcome: Outcome
    exit_code: int
    duration_ms: int
    verdict: Verdict | None
    columns: list[str] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    row_count: int | None = None
    earlier: list[Rows] = field(default_factory=list)
    error: str | None = None
    sqlstate: str | None = None
    committed: int | None = None
    notices: list[str] = field(default_factory=list)


_NESTED: dict[str, type] = {
    "changes": Staged,
    "denials": Denial,
    "earlier": Rows,
    "findings": Finding,
    "leftovers": Leftovers,
    "runs_later": RunsLater,
    "staged": Staged,
    "verdict": Verdict,
}

T = TypeVar("T")


def load(kind: type[T], data: dict[str, Any]) -> T:
    """Fields that a later sbx adds are passed over."""
    names = {each.name for each in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: _member(name, data[name]) for name in names & data.keys()})


def _member(name: str, value: Any) -> Any:
    if name not in _NESTED or value is None:
        return value
    if isinstance(value, list):
        return [load(_NESTED[name], item) for item in value]
    return load(_NESTED[name], value)

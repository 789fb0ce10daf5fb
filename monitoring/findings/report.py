"""One report: a verdict, and everything that it rests on."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from monitoring.findings.finding import Evidence, Finding
from monitoring.gates.gate import Gate
from monitoring.version import __version__

FORMAT = 1

Status = Literal["blocked", "fail", "inconclusive", "pass"]


@dataclass
class Report:
    """`to_dict`, `status` and `evidence` are public. Read anything else from the dict."""

    monitor: str
    batch: str | None = None
    revision: int | None = None
    status: Status = "inconclusive"
    evidence: Evidence = "inconclusive"
    reason: str | None = None
    """Why the batch is blocked, or which groups could not be compared."""
    rows: int = 0
    rows_read: int = 0
    ignored: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    engine_version: str = __version__
    seed: int = 0
    config_hash: str = ""
    inputs: list[dict[str, Any]] = field(default_factory=list)
    baseline: dict[str, Any] | None = None
    groups: list[dict[str, Any]] = field(default_factory=list)
    unknown: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data, as `fairwatch check --format json` prints it."""
        plain = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return {
            "format": FORMAT,
            **plain,
            "gates": [asdict(gate) for gate in self.gates],
            "findings": [finding.to_dict() for finding in self.findings],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Report":
        report = cls(**{entry.name: data[entry.name] for entry in fields(cls)})
        report.gates = [Gate(**gate) for gate in data["gates"]]
        report.findings = [Finding.from_dict(finding) for finding in data["findings"]]
        return report

    def __repr__(self) -> str:
        return f"<Report {self.monitor}: {self.status} ({self.evidence}), {self.rows:,} rows>"

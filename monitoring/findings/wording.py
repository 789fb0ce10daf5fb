"""Findings and verdicts in plain words, for the terminal, Dagster and pages."""

from monitoring.config.metrics import METRICS
from monitoring.findings.finding import Finding, Group
from monitoring.findings.rates import RATES, RATIOS
from monitoring.findings.report import Report

UNSURE = "below threshold, may be chance"
PROVISIONAL = "past threshold, provisional"

_HEADLINE_ORDER = ("fairness", "oversight", "conformance", "drift")
_RATIO_EVENTS = {
    "impact_ratio": "got a favorable decision",
    "adverse_ratio": "got an unfavorable decision",
    "final_impact_ratio": "got a favorable final decision",
}


def group_name(group: Group | None) -> str:
    return ", ".join(f"{name} {value}" for name, value in (group or {}).items()) or "all rows"


def figure(finding: Finding, value: float | None) -> str:
    if value is None:
        return "-"
    if finding.metric in RATES or finding.metric == "measure_rate":
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}"


def interval(finding: Finding) -> str:
    if finding.low == finding.high:
        return ""
    return f"{figure(finding, finding.low)} to {figure(finding, finding.high)}"


def verdict(status: str, evidence: str) -> str:
    """Small groups fail rulings by chance almost daily, so only confirmed evidence is a breach."""
    if status == "fail":
        return "breach" if evidence == "confirmed" else UNSURE
    return status


def report_verdict(report: Report) -> str:
    """`verdict`, which with the findings at hand can tell an early figure from an unsure one."""
    failed = failures(report)
    if report.evidence != "confirmed" and failed and all(f.provisional for f in failed):
        return PROVISIONAL
    return verdict(report.status, report.evidence)


def ruling(finding: Finding) -> str:
    if finding.ruling == "fail" and not finding.is_breach:
        side = "below" if METRICS[finding.metric].fails == "under" else "above"
        return f"{side} threshold, {'provisional' if finding.provisional else 'may be chance'}"
    words = "breach" if finding.is_breach else finding.ruling or ""
    return f"{words} (provisional)".strip() if finding.provisional else words


def failures(report: Report) -> list[Finding]:
    """What a reader should see first comes first: confirmed, about people, and broad."""
    return sorted(
        (finding for finding in report.findings if finding.ruling == "fail"),
        key=lambda f: (
            not f.is_breach,
            f.provisional,
            _HEADLINE_ORDER.index(METRICS[f.metric].family),
            f.model_version is not None,
            len(f.by),
            f.metric != "impact_ratio",
            -_surely_past(f),
        ),
    )


def _surely_past(finding: Finding) -> float:
    """How far the near end of the interval lies past the threshold, as a share of it."""
    limit = finding.threshold or 1.0
    if METRICS[finding.metric].fails == "under":
        return 1 - (limit if finding.high is None else finding.high) / limit
    return (finding.low or 0.0) / limit - 1


def sentence(finding: Finding, report: Report) -> str:
    """One ruled finding, with the counts behind it."""
    metric, size = METRICS[finding.metric], finding.effect or finding.value
    side = "under" if metric.fails == "under" else "over"
    limit = f"{side} the threshold of {finding.threshold:.4g}"
    if finding.model_version:
        limit += f", in model version {finding.model_version}"
    who = group_name(finding.group)
    if finding.metric in RATIOS and (other := _reference_of(finding, report)):
        return (
            f"{who} {_RATIO_EVENTS[finding.metric]} in {_share(finding)}, against {_share(other)} "
            f"for {group_name(finding.reference)}: a ratio of {figure(finding, size)}, {limit}."
        )
    if metric.family == "drift":
        measure = "total variation distance" if finding.metric == "chi2" else metric.words
        drifted = f"`{finding.feature}` drifted for {who}"
        return f"{drifted}: the {measure} is {figure(finding, size)}, {limit}."
    what = f"{metric.words} in `{finding.feature}`" if finding.feature else metric.words
    if finding.highest:
        ends = f"between {group_name(finding.highest)} and {group_name(finding.lowest)}"
        return f"The {what} {ends} is {figure(finding, size)}, {limit}."
    level = figure(finding, size) if finding.count is None else _share(finding)
    return f"For {who}, the {what} is {level}, {limit}."


def headline(report: Report) -> str:
    """The one thing to know, to follow the verdict."""
    if failed := failures(report):
        caveat = "This is provisional until outcomes mature." * failed[0].provisional
        return " ".join(filter(None, [sentence(failed[0], report), caveat, report.reason]))
    if report.reason:
        return report.reason
    ruled = [finding for finding in report.findings if finding.ruling in ("pass", "warn")]
    early = sum(finding.provisional for finding in ruled)
    unsure = sum(finding.evidence != "clear" for finding in ruled) - early
    words = [all_within(len(ruled))]
    if unsure:
        there = f"For {unsure:,} of them there" if len(ruled) > 1 else "There"
        words.append(f"{there} are too few rows to rule a gap out.")
    if early:
        words.append(f"For {early:,}, outcomes have yet to mature.")
    return " ".join(words)


def all_within(ruled: int) -> str:
    if ruled == 1:
        return "The one figure ruled on is within its threshold."
    return f"None of the {ruled:,} figures ruled on is past its threshold."


def _share(finding: Finding) -> str:
    return (
        f"{finding.count:,} of {finding.n:,} cases ({(finding.count or 0) / (finding.n or 1):.1%})"
    )


def _reference_of(finding: Finding, report: Report) -> Finding | None:
    wanted = (finding.metric, finding.reference, finding.model_version)
    return next(
        (f for f in report.findings if (f.metric, f.group, f.model_version) == wanted), None
    )

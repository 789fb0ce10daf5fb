"""The page of one incident: what was found, since when, why, and what people did about it."""

from collections.abc import Iterator
from datetime import UTC
from functools import partial
from typing import Any

from monitoring.alerting.actions import find_incident
from monitoring.config.metrics import METRICS
from monitoring.errors import InputError
from monitoring.findings import wording
from monitoring.findings.finding import Finding, tolerance
from monitoring.findings.rates import RATES, RATIOS
from monitoring.pages import links
from monitoring.pages.tables import Cell, Table
from monitoring.reports import rulings
from monitoring.reports.charts.trends import trend_chart
from monitoring.reports.document import (
    Block,
    Facts,
    Figure,
    Figures,
    Notice,
    Page,
    Points,
    Verdict,
    section,
)
from monitoring.reports.history import History, read_history
from monitoring.reports.sections import drift, trends
from monitoring.reports.sections import incidents as listing
from monitoring.reports.stretch import stretch_of
from monitoring.reports.suppression import WITHHELD, Screen
from monitoring.reports.tracks import group_tracks, psi_track
from monitoring.reports.view import NotFound, View
from monitoring.store import batches
from monitoring.store.incidents import timeline
from monitoring.store.incidents_model import Incident, Symptom
from monitoring.summary.counts import Series, pooled

_BATCHES_BEFORE, _BATCHES_AFTER, _MOST_BATCHES = 28, 14, 366
_DISTRIBUTION_TESTS = ("psi", "ks", "js", "chi2")
_QUANTITIES = {
    "overshoot": "mean of score less outcome",
    "adverse_rate": "share with an unfavorable decision",
    "final_rate": "share with a favorable final decision",
}


def incident_page(view: View, incident_id: str) -> Page:
    try:
        incident = find_incident(view.db, incident_id)
    except InputError as error:
        raise NotFound.of(error.problems) from None
    own, history = listing.own_screen(view, incident), _history(view, incident)
    summary = listing.summary(view, incident, own)
    # Notes and older entries may quote any single batch.
    strict = own | history.screen if history else own
    lines = [line for line in incident.explanation if WITHHELD != summary != line]
    explanation = list(dict.fromkeys(map(strict.text, lines)))
    opened = f"{incident.opened_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    title = f"{incident.state}{', escalated' * (incident.escalated and listing.is_live(incident))}"
    accepted = listing.acceptance(view, incident, own) if incident.state == "accepted" else ""
    return Page(
        kind=f"Incident {incident.id}",
        title=f"{rulings.sentence_case(incident.kind)} incident in {incident.monitor}",
        subtitle=f"A {incident.severity}, opened {opened}.",
        verdict=Verdict(listing.tone(incident), title, summary),
        made=view.made,
        tiles=list(_tiles(incident, summary == WITHHELD)),
        notices=[Notice(accepted, "warn")] if accepted else [],
        sections=[
            *section("What is known", "", [Points(explanation)]),
            *section("Over time", "", _charts(view, history, incident, own) if history else []),
            *section("What to do", "", _actions(view, incident)),
            *section("Evidence", "", [_evidence(incident, own)]),
            *section("Timeline", "", [_timeline(view, incident, strict, summary == WITHHELD)]),
        ],
        nav=[
            ("All monitors", view.address("/")),
            (incident.monitor, view.address(links.monitor(incident.monitor))),
        ],
    )


def primary_trend(
    view: View, history: History, incident: Incident, screen: Screen, wide: bool = False
) -> Iterator[Figure]:
    """The quantity that the incident is about, for its group beside the reference."""
    if not incident.case or listing.summary(view, incident, screen) == WITHHELD:
        return
    symptom, name = incident.case.primary, incident.case.primary.quantity
    found = group_tracks(history, symptom.by, name)
    keys = [key for key in (symptom.group, symptom.reference) if key is not None]
    groups = [frozenset(zip(symptom.by, key, strict=True)) for key in keys]
    if tracks := [found[group] for group in groups if group in found]:
        measure = history.stretch.monitor.measures.get(name.removeprefix("measure:"))
        words = _QUANTITIES.get(name) or (
            METRICS[name].words if name in METRICS else name.removeprefix("measure:")
        )
        draw = partial(
            trend_chart,
            history,
            tracks,
            listing.episodes(view, history, [incident], screen),
            limit=incident.findings[0]["threshold"] if symptom.metric == name else None,
            percent=name in RATES or bool(measure and measure.kind == "rate"),
            wide=wide,
        )
        by = f"By {' and '.join(symptom.by)}." if symptom.by else ""
        yield Figure(rulings.sentence_case(words), by, draw)


def _history(view: View, incident: Incident) -> History | None:
    stored = [r.batch for r in batches.current_revisions(view.db, incident.monitor)]
    if not (incident.case and stored):
        return None
    start = sum(key < incident.case.since for key in stored) - _BATCHES_BEFORE
    end = sum(key <= (incident.resolved_batch or stored[-1]) for key in stored) + _BATCHES_AFTER
    keys = stored[max(start, 0) : end][-_MOST_BATCHES:]
    stretch = stretch_of(view, incident.monitor, keys[0], keys[-1])
    return read_history(view, stretch, _series(incident.case.primary))


def _series(symptom: Symptom) -> list[Series]:
    is_shape = symptom.metric in _DISTRIBUTION_TESTS
    return [Series(symptom.quantity, *symptom.by, *symptom.group)] if is_shape else []


def _charts(view: View, history: History, incident: Incident, screen: Screen) -> list[Block]:
    if not incident.case or listing.summary(view, incident, screen) == WITHHELD:
        return []
    if series := _series(incident.case.primary):
        figures = Figures(list(_drift(view, history, incident, series[0])))
    else:
        drawn = [*primary_trend(view, history, incident, screen, wide=True)]
        figures = Figures([*drawn, *_ratio(view, history, incident, screen)], wide=True)
    return [figures, Notice(trends.key_for(history))] if figures.figures else []


def _ratio(view: View, history: History, incident: Incident, screen: Screen) -> Iterator[Figure]:
    assert incident.case
    symptom = incident.case.primary
    if symptom.metric not in RATIOS:
        return
    tracks = group_tracks(history, symptom.by, symptom.metric)
    if track := tracks.get(frozenset(symptom.scope.items())):
        episodes = listing.episodes(view, history, [incident], screen)
        limit = incident.findings[0]["threshold"]
        draw = partial(trend_chart, history, [track], episodes, limit=limit, wide=True)
        title = rulings.sentence_case(METRICS[symptom.metric].words)
        yield Figure(title, "Against the reference group of each batch.", draw)


def _drift(view: View, history: History, incident: Incident, series: Series) -> Iterator[Figure]:
    monitor, primary = history.stretch.monitor, incident.findings[0]
    episodes = listing.episodes(view, history, [incident], Screen())
    track = psi_track(view, history, series, wording.group_name(primary["group"]))
    if track.has_values:
        level = tolerance(limit) if (limit := monitor.threshold("psi")) else None
        draw = partial(trend_chart, history, [track], episodes, limit=level)
        yield Figure(f"Population stability index of `{primary['feature']}`", "", draw)
    steps = history.steps[int(episodes[0].start) : -int(-episodes[0].end // 1)]
    steps = [
        step
        for step in steps
        if len(step.baselines) == 1 and not step.screen.hides(primary["group"])
    ]
    if steps and (profile := view.profile(monitor.name, next(iter(steps[0].baselines)))):
        counts = pooled(step.counts for step in steps if step.baselines == steps[0].baselines)
        captions = {series: "Share of rows in each bin, over the incident."}
        yield from drift.distributions(monitor, counts, profile, captions, view.suppress_under)


def _tiles(incident: Incident, withheld: bool) -> Iterator[tuple[str, str, str]]:
    if since := listing.began(incident):
        yield "Began", since, f"detected in {incident.opened_batch}"
    if incident.resolved_batch:
        yield "Resolved in", incident.resolved_batch, incident.resolved_by or ""
    latest = incident.case and incident.case.latest
    if latest and latest["value"] is not None and not withheld:
        finding = _finding(latest)
        value = wording.figure(finding, finding.value)
        yield f"{finding.metric} since then", value, f"threshold {latest['threshold']:g}"
        yield "Rows behind it", f"{latest['n']:,}", wording.group_name(finding.group)


def _finding(found: dict[str, Any]) -> Finding:
    kept = ("group", "feature", "value", "low", "high")
    return Finding(found["metric"], tuple(found["by"]), **{name: found[name] for name in kept})


def _evidence(incident: Incident, screen: Screen) -> Table:
    rows = []
    for found in incident.findings if incident.case else []:
        if screen.hides(found["group"]) or screen.hides(found["reference"]):
            continue
        finding, against = _finding(found), found["reference"]
        rows.append(
            [
                Cell(rulings.metric_words(finding), detail=finding.metric),
                Cell(
                    rulings.about(finding),
                    detail=against and f"against {wording.group_name(against)}",
                ),
                found["value"] if found["value"] is None else float(found["value"]),
                wording.interval(finding) or None,
                Cell(f"{found['threshold']:g}", found["threshold"]),
                found["n"],
                " to ".join(dict.fromkeys((found["first_batch"], found["last_batch"]))),
            ]
        )
    headers = ["Figure", "For whom", "Value", "95% interval", "Threshold", "Rows", "Batches"]
    return Table("Each part, as it was first confirmed", headers, rows, limit=10)


def _actions(view: View, incident: Incident) -> Iterator[Block]:
    file = view.file_of(incident.monitor) if incident.monitor in view.names else None
    owner, runbook = (getattr(file, key, None) for key in ("owner", "runbook"))
    command = f"`fairwatch incidents {{}} {incident.id}`".format
    pairs = [
        ("Owner", owner),
        ("Runbook", runbook),
        ("See it in the rows", incident.reproduce and f"`{incident.reproduce}`"),
        ("Take it on", command("ack") if incident.state == "open" else None),
    ]
    if any(value for _, value in pairs):
        yield Facts(pairs)


def _timeline(view: View, incident: Incident, screen: Screen, withheld: bool) -> Table:
    rows = [
        [
            f"{entry.at.astimezone(UTC):%Y-%m-%d %H:%M}",
            Cell(entry.event, detail=entry.actor and f"by {entry.actor}"),
            entry.batch
            and Cell(entry.batch, link=view.address(links.batch(incident.monitor, entry.batch))),
            WITHHELD if withheld and entry.text else screen.text(entry.text),
        ]
        for entry in timeline(view.db, incident.id)
    ]
    return Table(
        "Events, newest first", ["Time (UTC)", "Event", "Batch", "What"], rows[::-1], limit=40
    )

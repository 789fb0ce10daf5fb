"""`status` and `run` in the terminal."""

from typing import Any

from rich.text import Text

from monitoring.cli.output import print_table, say
from monitoring.cli.report_text import styled
from monitoring.findings.wording import group_name, verdict

_MOST_ROWS = 10


def _many(count: int, one: str, more: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else more or one + 's'}" if count else f"no {one}"


def print_run(result: dict[str, Any]) -> None:
    batches, incidents = result["batches"], result["open_incidents"]
    done = f"{_many(len(batches), 'batch', 'batches')} recorded" if batches else "nothing new"
    say(f"{result['monitor']}: {done}, {_many(len(incidents), 'incident')} open.", "bold")
    for notice in (*result["problems"], *result["notices"]):
        say(notice, "yellow")
    _incidents([result])
    rows = [(b["batch"], b["revision"], f"{b['rows']:,}", _verdict(b)) for b in batches]
    title = f"The newest {_MOST_ROWS} batches" if len(rows) > _MOST_ROWS else ""
    print_table(title, ["Batch", "Revision", "Rows", "Verdict"], rows[-_MOST_ROWS:])


def print_status(monitors: list[dict[str, Any]]) -> None:
    worries = [(entry["monitor"], worry) for entry in monitors for worry in _worries(entry)]
    incidents = [
        i for entry in monitors for i in entry["open_incidents"] if i["state"] != "accepted"
    ]
    needy = {name for name, _ in worries} | {incident["monitor"] for incident in incidents}
    needy |= {e["monitor"] for e in monitors if e["status"] in ("blocked", "inconclusive")}
    if needy:
        say(
            f"{len(needy)} of {_many(len(monitors), 'monitor')} need{'s' * (len(needy) == 1)} "
            f"attention, with {_many(len(incidents), 'incident')} open.",
            "bold red" if any(i["severity"] == "page" for i in incidents) else "bold yellow",
        )
    else:
        say(f"No open incident on {_many(len(monitors), 'monitor')}.", "bold")
    rows = [
        (
            e["monitor"],
            e["batch"] or "-",
            f"{e['rows'] or 0:,}",
            _verdict(e),
            len(e["open_incidents"]),
        )
        for e in monitors
    ]
    print_table("", ["Monitor", "Newest batch", "Rows", "Verdict", "Incidents"], rows)
    _incidents(monitors)
    notices = [(entry["monitor"], notice) for entry in monitors for notice in entry["notices"]]
    print_table("Also", ["Monitor", "Note"], worries + notices)
    for entry in monitors:
        _gaps(entry)
    if monitors[0]["detectable_gaps"] is None:
        say("\n`fairwatch status -m NAME` shows the smallest gap that can be detected.", "dim")


def _verdict(entry: dict[str, Any]) -> Text:
    words = verdict(entry["status"], entry["evidence"]) if entry["status"] else "not run"
    early = entry["status"] == "fail" and words != "breach" and not entry["matured"]
    return styled(words + " or provisional" * early)


def _worries(entry: dict[str, Any]) -> list[str]:
    undelivered, waiting = entry["undelivered_alerts"], entry["waiting_batches"]
    worries: list[Any] = [
        entry["error"],
        not entry["batch"] and not entry["error"] and "No batch is stored; see `fairwatch run`.",
        entry["overdue_batch"] and f"Batch {entry['overdue_batch']} is overdue.",
        undelivered and f"{_many(undelivered, 'alert')} undelivered; see `fairwatch alerts list`.",
        waiting and f"{_many(waiting, 'batch', 'batches')} counted but not yet measured.",
    ]
    return [*filter(None, worries), *entry["problems"]]


def _incidents(monitors: list[dict[str, Any]]) -> None:
    rows = [
        (i["id"], f"{i['kind']} {i['severity']}\n{i['state']}", i["summary"])
        for entry in monitors
        for i in entry["open_incidents"]
    ]
    print_table("Incidents", ["Id", "Kind", "What"], rows)


def _gaps(entry: dict[str, Any]) -> None:
    if not (gaps := entry["detectable_gaps"]):
        return
    rate = gaps[0]["quantity"] == "selection_rate"

    def size(gap: float | None) -> str:
        return "none" if gap is None else f"{gap * 100:.0f} points" if rate else f"{gap:.3g}"

    what = "favorable decisions" if rate else gaps[0]["quantity"].partition(":")[2]
    print_table(
        f"{entry['monitor']}: the smallest gap in {what} that would page",
        ["Group", "Rows a batch", "In one batch", f"Over {gaps[0]['batches']} batches"],
        [
            (
                group_name(g["group"]),
                f"{g['rows_per_batch']:,.0f}",
                size(g["gap_in_one_batch"]),
                size(g["smallest_gap"]),
            )
            for g in gaps
        ],
    )

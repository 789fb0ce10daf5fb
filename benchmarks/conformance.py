"""How long duties and reason certificates take over a large log.

python benchmarks/conformance.py [ROWS]
"""

import json
import os
import subprocess
import sys
import time
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

FEATURES = [f"x{index}" for index in range(5)]
LATE_EVERY = 1000


def write_log(folder: Path, rows: int) -> None:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    values = random.random((rows, len(FEATURES))).round(4)
    refused = values.sum(axis=1).round(9) < 2.5
    log = pd.DataFrame(values, columns=FEATURES)
    decided = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(0, 2**24, rows), "s")
    wait = np.where(np.arange(rows) % LATE_EVERY, 2, 40)
    scored = [f"C{i}:" + (0.5 - log[name]).round(4).astype(str) for i, name in enumerate(FEATURES)]
    log = log.assign(
        id=[f"A{index}" for index in range(rows)],
        decided_at=decided,
        sex=random.choice(["F", "M"], rows),
        decision=np.where(refused, "deny", "approve"),
        application_completed_at=decided - pd.Timedelta(days=3),
        notice_sent_at=decided + pd.to_timedelta(wait, "D"),
        retain_until=decided + pd.Timedelta(days=900),
        notice_channel="letter",
        notice_template_id="T1",
        sent=np.where(refused, np.char.add("C", values.argmin(axis=1).astype(str)), ""),
        weights=scored[0].str.cat(scored[1:], ";").where(refused),
    )
    log.to_parquet(folder / "log.parquet")
    log.to_csv(folder / "log.csv", index=False)


def write_monitors(folder: Path) -> None:
    catalog = {
        f"C{i}": {"text": f"Low {name}", "features": name} for i, name in enumerate(FEATURES)
    }
    decision = {"column": "decision", "favorable": "approve", "unfavorable": "deny"}
    shared = {
        "source": "../log.parquet",
        "batch": {"timezone": "America/New_York"},
        "columns": {"id": "id", "time": "decided_at", "decision": decision},
        "groups": ["sex"],
        "features": {"numeric": FEATURES},
        "reasons": {"column": "sent", "catalog": catalog, "scored": "weights"},
    }
    monitors = {
        "parquet": shared,
        "csv": shared | {"source": "../log.csv"},
        "rules": shared
        | {
            "reasons": {"column": "sent", "catalog": catalog},
            "model": {"rules": " + ".join(FEATURES), "threshold": 2.5},
        },
    }
    (folder / "monitors").mkdir()
    for name, monitor in monitors.items():
        (folder / "monitors" / f"{name}.yaml").write_text(json.dumps(monitor))


def measure(folder: Path, label: str, *arguments: str) -> dict:
    command = [
        sys.executable,
        "-m",
        "monitoring",
        *arguments,
        "-w",
        str(folder),
        "--format",
        "json",
    ]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        result: dict = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    elapsed, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{label:44}{elapsed:6.1f} s{cpu:6.1f} CPU s{usage.ru_maxrss / 1024:6.0f} MB")
    return result


def main(rows: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        # In another process, since a child's peak memory starts at its parent's.
        writer = get_context("spawn").Process(target=write_log, args=(folder, rows))
        writer.start()
        writer.join()
        write_monitors(folder)
        print(f"{rows:,} decisions, half of them adverse with five reasons each; start-up included")
        for monitor, label in (
            ("parquet", "conform, scored reasons in Parquet"),
            ("csv", "conform, scored reasons in CSV"),
            ("rules", "conform, reasons and proofs from rules"),
        ):
            result = measure(folder, label, "conform", "-m", monitor, "--pack", "ecoa")
            late = result["requirements"][0]["decisions_in_breach"]
            if (result["rows"], late) != (rows, len(range(0, rows, LATE_EVERY))):
                sys.exit(f"Wrong answer: {late:,} late notices in {result['rows']:,} rows.")
        measure(folder, "certify, all decisions", "certify", "-m", "parquet")
        measure(folder, "certify, one decision", "certify", "A7", "-m", "parquet")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)

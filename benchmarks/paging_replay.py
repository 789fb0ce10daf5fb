"""Times `fairwatch replay` on a year of daily 1,000-row batches, from process start to exit.

python -m benchmarks.paging_replay
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.paging_scenario import HARMED, RACES, START, Scenario

SCENARIO = Scenario(labels=True, features=20)


def decisions(days: int, seed: int) -> pd.DataFrame:
    """One race's rate is halved from day 200 to day 230."""
    random, day = np.random.default_rng(seed), np.repeat(np.arange(days), SCENARIO.rows)
    race = random.choice(list(RACES), len(day), p=list(RACES.values()))
    harmed = (race == HARMED) & (day >= 200) & (day < 230)
    columns = {
        "time": START + pd.to_timedelta(day, "D"),
        "sex": random.choice(["f", "m"], len(day)),
        "race": race,
        "decision": random.binomial(1, SCENARIO.rate / (1 + harmed)),
        "label": random.binomial(1, 0.6, len(day)),
    }
    features = {f"x{n}": random.normal(size=len(day)) for n in range(SCENARIO.features)}
    return pd.DataFrame(columns | features)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        decisions(365, 0).to_parquet(folder / "log.parquet")
        decisions(10, 1).to_parquet(folder / "baseline.parquet")
        settings = SCENARIO.settings() | {"source": {"path": "log.parquet"}}
        (folder / "loans.yaml").write_text(json.dumps(settings))
        command = [sys.executable, "-m", "monitoring", "replay", "-m", "loans.yaml"]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
        elapsed, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(done.stdout.partition("\n")[0])
    print(f"{used.ru_utime + used.ru_stime:.1f} CPU seconds, {elapsed:.1f} on the clock")


if __name__ == "__main__":
    main()

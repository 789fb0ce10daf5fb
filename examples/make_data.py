"""Writes the examples' data again. It is synthetic and seeded, with one problem planted in each."""

from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent


def moments(random, rows, first_day, days):
    seconds = np.sort(random.integers(0, days * 86_400, rows))
    return pd.Timestamp(first_day) + pd.to_timedelta(seconds, "s")


def applicants(random, rows):
    return pd.DataFrame(
        {
            "income": (random.lognormal(10.9, 0.4, rows) // 100 * 100).astype(int),
            "debt_ratio": random.beta(3, 6, rows).round(2),
            "channel": random.choice(["web", "branch", "broker"], rows, p=[0.6, 0.3, 0.1]),
        }
    )


def lending(folder):
    """Version 2 of the model, live from March, marks down applicants of 62 and over."""
    random, rows = np.random.default_rng(1), 2400
    log = applicants(random, rows)
    log.insert(0, "application_id", [f"L{n:04}" for n in range(rows)])
    log.insert(1, "decided_at", moments(random, rows, "2025-01-01", 120).floor("min"))
    age = random.integers(21, 85, rows)
    merit = 1.2 + 1.5 * (np.log(log.income) - 10.9) - 5 * (log.debt_ratio - 0.33)
    second = log.decided_at >= "2025-03-01"
    log["model_version"] = np.where(second, "v2", "v1")
    log["decision"] = np.where(merit - 1.4 * (second & (age >= 62)) > 0.6, "approve", "deny")
    log.loc[random.random(rows) < 0.02, "decision"] = "withdrawn"
    for month, part in log.groupby(log.decided_at.dt.strftime("%Y-%m")):
        save(part, folder / "decisions" / f"{month}.csv")
    ids = log[["application_id"]]
    repaid = random.random(rows) < 1 / (1 + np.exp(-merit - 0.8))
    outcomes = ids.assign(repaid=repaid.astype(int))[log.decision == "approve"]
    save(outcomes, folder / "outcomes" / "2025-08.csv")
    sex = random.choice(["Female", "Male", "Not provided"], rows, p=[0.48, 0.48, 0.04])
    save(ids.assign(sex=sex, age=age), folder / "applicants.csv")
    training = applicants(random, 1500).assign(sex=sex[:1500], age=age[:1500])
    save(training, folder / "training.csv")


def hiring(folder):
    """The screen is even-handed, but recruiters overturn its rejections of men more often."""
    random, rows = np.random.default_rng(2), 1500
    gender = random.choice(["Woman", "Man"], rows)
    score = random.beta(4, 4, rows).round(2)
    rescued = random.random(rows) < np.where(gender == "Man", 0.35, 0.05)
    log = pd.DataFrame(
        {
            "Candidate ID": [f"{n:05}" for n in range(rows)],
            "Screened On": moments(random, rows, "2025-01-01", 90).strftime("%d.%m.%Y"),
            "Department": random.choice(["Engineering", "Sales", "Support"], rows),
            "Gender": gender,
            "Ethnicity": random.choice(["Asian", "Black", "Hispanic", "White"], rows),
            "Match Score": score,
            "Recruiter Decision": np.where((score >= 0.5) | rescued, "Interview", "Reject"),
        }
    )
    save(log, folder / "screening.csv", sep=";", decimal=",")


def assistant(folder):
    """The assistant refuses requests in Spanish more often, and answers them more briefly."""
    random, rows = np.random.default_rng(3), 900
    language = random.choice(["en", "es", "de"], rows)
    spanish = language == "es"
    words = random.gamma(8, np.where(spanish, 14, 20)).astype(int)
    refused = random.random(rows) < np.where(spanish, 0.3, 0.05)
    log = pd.DataFrame(
        {
            "id": range(rows),
            "at": moments(random, rows, "2025-03-03", 21).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "user": [{"language": code} for code in language.tolist()],
            "refused": refused,
            "words": words,
            "toxicity": random.beta(1, 40, rows).round(3),
        }
    )
    folder.mkdir(parents=True, exist_ok=True)
    log.to_json(folder / "responses.jsonl", orient="records", lines=True)


def save(table, file, **style):
    file.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(file, index=False, lineterminator="\n", **style)


if __name__ == "__main__":
    for example in (lending, hiring, assistant):
        example(HERE / example.__name__ / "data")

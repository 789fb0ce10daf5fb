owner: credit-risk
source: ../data/decisions
baseline: ../data/training.csv
batch: {every: month, timezone: America/New_York}

columns:
  id: application_id
  time: decided_at
  decision: {column: decision, favorable: [approve], unfavorable: [deny], ignore: [withdrawn]}
  label: {column: repaid, favorable: [1], unfavorable: [0]}
  model_version: model_version

# Repayment is known months later, and only for the loans that were made.
labels:
  path: ../data/outcomes
  key: application_id
  matures_after: 90d
  observed: favorable_only

# The model never sees these attributes, so they are not in its log.
demographics:
  path: ../data/applicants.csv
  key: application_id

groups:
  sex: {unknown: [Not provided]}
  age: {bands: [40, 62]}
min_group_size: 30

features:
  numeric: [income, debt_ratio]
  categorical: [channel]

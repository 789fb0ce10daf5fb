# A synthetic lender. No real person is in its data.
owner: credit-risk
source:
  path: ../data/decisions/*.csv
baseline:
  path: ../data/training.parquet
batch: {every: day, timezone: UTC}

columns:
  id: application_id
  time: decided_at
  decision: {column: decision, favorable: [approve], unfavorable: [deny]}
  # A real lender learns outcomes late and only for approved loans: see `labels`.
  label: {column: repaid, favorable: [1], unfavorable: [0]}
  final_decision: {column: final_decision, favorable: [approve], unfavorable: [deny]}
  reviewed: reviewed
  override_reason: override_reason
  score: p_repay
  model_version: model_version

groups:
  sex: {values: [Female, Male]}
  race: {values: [Asian, Black, Hispanic, White]}
  age: {bands: [25, 40, 62]}
intersections: [[sex, race]]
min_group_size: 30

features:
  numeric: [income, debt_ratio, credit_years, late_payments, loan_amount, career_break_months]
  categorical: [channel]

# Monitoring never calls the model. `explain`, `probe` and `conform` do.
model:
  callable: scoring:predict
  threshold: 0.6
probes:
  counterfactual: {max_flip_rate: 0.01}

reasons:
  column: reason_codes
  scored: scored_reasons
  catalog:
    C01: {text: Income too low, features: [income]}
    C02: {text: Debts too high for the income, features: [debt_ratio]}
    C03: {text: Credit history too short, features: [credit_years]}
    C04: {text: Late payments on other credit, features: [late_payments]}
    C05: {text: Amount requested too high, features: [loan_amount]}
    C06: {text: Break in employment, features: [career_break_months]}
    R01: {text: Documents could not be verified}
  changeable: {income: up, debt_ratio: down, loan_amount: down}
  responsible: The credit risk team
  review: Reply to this notice within 60 days and ask for a person to look at it.
  impact: The loan is not granted.

conformance:
  packs: [ecoa]
  facts:
    notice_channel: letter
    notice_template_id: refusal-letter-3

governance:
  purpose: Decides applications for unsecured personal loans.
  impact_tier: high
  regulations: [ECOA and Regulation B]
  limits: Not meant for business loans or mortgages.
  fairness_objective:
    metrics: [impact_ratio, equal_opportunity]
    reason: Credit is a benefit, and people who would repay should be equally likely to get it.
  proxies: {sex: [career_break_months]}
  data:
    provenance: Drawn by `fairwatch demo` from a fixed seed.
    sampling: Every application, with the same finances in every group.
    label_source: Drawn from each applicant's true chance of repaying.
  demographic_data:
    obtained: self_reported
    lawful_basis: Collected for a self-test of the lending policy.
    opt_out: The questions can be left blank.
    retention: 25 months
  population:
    sex: {Female: 50%, Male: 50%}
    race: {Asian: 16%, Black: 20%, Hispanic: 22%, White: 42%}
  population_source: The shares that the applicants are drawn with.
  review_every: 90d
  risk:
    declared:
      label_bias: 10
      oversight: 60
      documentation: 70
      mitigation: 40
      regulatory_sensitivity: 4
      impact_severity: 4

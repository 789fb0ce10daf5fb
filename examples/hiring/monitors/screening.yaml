owner: talent
# A spreadsheet's export, with semicolons, decimal commas and day-first dates. All are detected.
source: ../data/screening.csv
batch: month

columns:
  id: Candidate ID
  time: Screened On
  decision: {column: Match Score, at_least: 0.5}
  score: Match Score
  final_decision: {column: Recruiter Decision, favorable: [Interview], unfavorable: [Reject]}

groups:
  gender: {}
  ethnicity: {}
# Shows whether a gap comes only from who applies where.
strata: [Department]
min_group_size: 30

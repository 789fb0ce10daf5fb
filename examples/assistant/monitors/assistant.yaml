owner: assistant-quality
source: ../data/responses.jsonl
batch: week

# A language model makes no yes-or-no decision, so its responses are compared by `measures`.
columns:
  id: id
  time: at

groups:
  language: {column: user.language}
min_group_size: 30

measures:
  refused: {kind: rate, higher_is: unfavorable, tolerance: 0.05}
  words: {kind: mean, higher_is: favorable}
  toxicity: {kind: mean, higher_is: unfavorable, tolerance: 0.02}

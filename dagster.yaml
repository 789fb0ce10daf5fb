# Dagster's instance settings. Fairwatch copies this file to .fairwatch/dagster/ once, and never
# overwrites it there.
telemetry:
  enabled: false
nux:
  enabled: false

# What a model prints may be rows, so a step's output is not kept.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Keeps a blocked batch's stack trace out of the terminal. The UI still has every event.
python_logs:
  python_log_level: CRITICAL

# Each monitor has its own pool, so its batches run one at a time, oldest first.
concurrency:
  runs:
    max_concurrent_runs: 4
  pools:
    granularity: run
    default_limit: 1

run_monitoring:
  enabled: true
  start_timeout_seconds: 600
  max_runtime_seconds: 21600

retention:
  sensor:
    purge_after_days:
      skipped: 1
  schedule:
    purge_after_days: 30

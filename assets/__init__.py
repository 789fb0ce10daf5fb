"""Dagster assets, checks and jobs: thin wrappers around `monitoring.pipeline`."""

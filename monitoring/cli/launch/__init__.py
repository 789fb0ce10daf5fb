"""Starts Dagster in child processes, so that the command itself never imports it."""

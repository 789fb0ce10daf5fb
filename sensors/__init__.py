"""Dagster sensors and schedules. They are handed their jobs, and never import `assets`."""

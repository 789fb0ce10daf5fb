"""Counts and thresholds, turned into fairness, oversight and drift findings."""

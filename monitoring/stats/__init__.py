"""Intervals, tests and divergences: arrays in, numbers out."""

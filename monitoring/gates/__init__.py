"""Data-quality gates, as Great Expectations suites."""

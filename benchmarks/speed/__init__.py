"""Fairwatch beside the tools that people use today, on one workload: `make bench`."""

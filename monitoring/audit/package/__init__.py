"""The audit package: a period's evidence in one archive that can be checked anywhere."""

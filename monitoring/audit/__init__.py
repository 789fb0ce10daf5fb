"""Evidence for auditors, and the means to check it."""

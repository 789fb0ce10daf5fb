"""Fairwatch's read-only commands as tools of the Model Context Protocol."""

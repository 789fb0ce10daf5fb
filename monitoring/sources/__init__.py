"""Files, databases and joins, read into typed Arrow chunks."""

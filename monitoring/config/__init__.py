"""Monitor and workspace files, read into validated models."""

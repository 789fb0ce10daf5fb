"""Drafts a monitor file from a decision log."""

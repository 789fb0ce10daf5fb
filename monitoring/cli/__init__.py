"""The `fairwatch` command."""

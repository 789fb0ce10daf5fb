"""`python -m monitoring` is the `fairwatch` command."""

from monitoring.cli.app import main

if __name__ == "__main__":
    main()

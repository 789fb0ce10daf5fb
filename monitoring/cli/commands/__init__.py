"""One module per command or group of commands, each with a `register(app)` function.

Every module here is imported at start-up, so each imports the engine inside its commands.
"""

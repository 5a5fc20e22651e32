"""The command line: a file a command, and no logic.

A command imports what it needs inside its function, so that `evals --help` stays quick.
"""

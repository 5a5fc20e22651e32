"""Agent, suite and dataset files -> validated, runnable objects."""

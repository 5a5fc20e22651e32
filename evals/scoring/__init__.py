"""From a task and a trace to a verdict. Start at `verdict.py`.

Scorers say whether the trial passed. The rules in `findings/` then say where it went wrong.
"""

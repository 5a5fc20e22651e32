"""The default check `expected`: an answer holds, does not hold, or is a near miss.

`scorer.py` is the scorer, and `rules.py` chooses the rule for each kind of expected value.
"""

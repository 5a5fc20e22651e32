"""`evals view`: the database in a browser."""

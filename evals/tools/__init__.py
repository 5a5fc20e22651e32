"""Tools: their schemas, the checks on their arguments, and running them."""

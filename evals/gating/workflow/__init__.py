"""Writing the GitHub workflow that runs the gate."""

"""(task, trace) -> scores and findings."""

"""Looking into a failed trial: the diff of two trials, bisect, and a judge's opinion."""

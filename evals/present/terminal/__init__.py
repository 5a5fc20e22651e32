"""Output for the terminal, with rich."""

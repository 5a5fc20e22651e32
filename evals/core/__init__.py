"""The types that every other folder shares. Imports nothing else of ours."""

"""The use cases that `import evals` and the command line offer."""

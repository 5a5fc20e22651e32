"""A function for each command. The command line and `import evals` both call these.

Each takes its command's options as keywords, and raises InputError for bad input before any model
call. A module here is imported when one of its functions is first used.
"""

"""One view of a plan or a run, which `plan` and `run` build, and `terminal`, `html` and `export` only render.

Nothing here changes a run.
"""

"""One view of a plan or a run, which `terminal`, `html` and `export` only render. Nothing here changes a run."""

"""Running jobs on the machines of a Dask cluster. Nothing here that needs Dask is imported without a cluster.

On the user's machine, `executor` asks the `pool` for a `machine`. A `RemoteRun` sends that machine a `RemoteJob`: the
job, and a delta of what has changed in the worktree. `remote` has the other side. In the machine's Dask worker, a proxy
passes each request to a server process, which keeps a mirror of the repository and runs the job with the local
executor. A second delta brings the job's changes back.

No job is a Dask task, since Dask runs lost and even finished tasks again, and ends no process when it cancels one.
"""

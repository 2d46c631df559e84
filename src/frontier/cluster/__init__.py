"""Running jobs on the machines of a Dask cluster. Nothing here is imported unless there is a cluster.

On the user's machine, `executor` asks the `pool` for a `machine`. A `visit` sends it an `errand`: the job, and a parcel
of what has changed in the worktree. `remote` has the other side. In that machine's Dask worker, the relay passes each
request to a host process, which keeps a mirror of the repository and runs the job with the local executor. Another
parcel brings the job's changes home.

No job is a Dask task, since Dask runs lost and even finished tasks again, and ends no process when it cancels one.
"""

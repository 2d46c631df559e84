"""Running a job: one agent call or one command, in one directory. It knows nothing of tickets."""

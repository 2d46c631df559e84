"""What jobs on a cluster leave on the user's machine. A run that carries on without the cluster needs it too."""

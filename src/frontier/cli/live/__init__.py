"""What goes on beside a live run: the progress display, its keys, the `notify` command, and staying awake."""

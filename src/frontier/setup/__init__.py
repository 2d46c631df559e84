"""Finding a project's first settings, and trying them: `init` and `doctor`."""

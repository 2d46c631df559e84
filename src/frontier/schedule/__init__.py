"""Every scheduling decision, with no I/O."""

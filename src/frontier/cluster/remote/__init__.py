"""What runs on a machine of the cluster."""

"""What a run is likely to take, before it starts."""

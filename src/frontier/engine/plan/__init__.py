"""From a feature, as it reads at one moment, to what the scheduler is given."""

"""Decision points, their datasets, models and rules."""

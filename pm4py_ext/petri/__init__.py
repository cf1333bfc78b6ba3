"""The validated, encoded Petri net, and conversion from other process models."""

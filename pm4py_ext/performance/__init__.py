"""Bottlenecks and the comparison of case durations."""

"""Optimal alignments of traces with a Petri net."""

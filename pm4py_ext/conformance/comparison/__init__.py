"""Comparing sites: distances beside their noise, groups, and the steps that differ."""

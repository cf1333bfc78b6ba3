"""Concept drift: change points in control flow, durations and case mix."""

"""Trace valuation, acquisition within a budget, and log sampling."""

"""Posets, block charts, languages, kernels and site comparison."""

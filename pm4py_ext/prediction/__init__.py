"""Suffix predictors, guidance, decoding and explanations."""

"""The state of a case at an event: attribute types, leakage checks, encodings and censoring."""

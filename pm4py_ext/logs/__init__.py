"""Read, check, encode, split and simulate event logs."""

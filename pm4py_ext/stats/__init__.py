"""Statistics on plain arrays: survival estimates, tests, intervals and multiplicity."""

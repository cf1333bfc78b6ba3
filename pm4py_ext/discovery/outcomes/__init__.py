"""Why cases have an outcome: the population, its factors and its rules."""

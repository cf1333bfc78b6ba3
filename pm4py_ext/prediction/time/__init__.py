"""Remaining-time prediction with a random survival forest."""

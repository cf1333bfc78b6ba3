"""Run the three analyses and write one page."""

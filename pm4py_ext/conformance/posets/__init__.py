"""Executions as labelled partial orders, and models as distributions over them."""

"""What traces show of a poset model: its language, its directly-follows graph, their kernels."""

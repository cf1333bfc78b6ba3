"""Discovery of a Petri net, chosen and refined by its alignments with the log."""

"""The block chart: a Markov chain over blocks, and the distance between two such chains."""

"""What a model is told of the past, and what is kept of each turn. The storage is in `memory`."""

"""The memory feature chooses what a model is told of the past, and what is kept. The storage is in `memory`."""

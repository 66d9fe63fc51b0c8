"""The `python` tool runs a model's code, in a sandbox where the machine has one and otherwise in Monty."""

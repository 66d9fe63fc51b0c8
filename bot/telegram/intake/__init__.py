"""How updates come in: by polling or webhook, each stored before it is acknowledged."""

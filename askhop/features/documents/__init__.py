"""The documents feature reads what people attach, stores it, and lets the model open it."""

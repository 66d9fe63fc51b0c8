"""Ways to reason. Nothing here does I/O or imports a third party: all goes through `Context`."""

"""The claims feature checks an answer against its sources, and gives the /check strategy."""

"""Turns that run several strategies side by side: /compare and /research."""

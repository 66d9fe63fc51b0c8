"""This package holds the commands that run in a terminal."""

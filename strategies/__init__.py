"""This package holds the ways to answer a question. It does no I/O: all of that goes through `Context`."""

"""This package reads the labels, calls and verdicts that a model writes as plain text."""

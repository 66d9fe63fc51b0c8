"""This package checks what a text states against what its sources say."""

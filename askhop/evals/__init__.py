"""Measures of answers and of recall, taken through the product's own code."""

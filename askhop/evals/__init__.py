"""This package measures answers, claim checks and recall, through the product's own code."""

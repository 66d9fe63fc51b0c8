"""This package holds all that askhop stores, with one module for each table. It never calls a model."""

"""This package holds all that exists for models that are small or take no tools. Only `auto.py` leads here."""

"""This package is the web page, on which people read and continue their conversations."""

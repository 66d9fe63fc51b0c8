"""This package keeps the search index, and finds turns and passages in it by their words or their meaning."""

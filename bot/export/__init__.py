"""This package writes conversations as a Markdown, JSON or HTML file."""

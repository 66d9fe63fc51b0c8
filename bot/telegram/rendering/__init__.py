"""This package turns a model's Markdown into Telegram's text and entities."""

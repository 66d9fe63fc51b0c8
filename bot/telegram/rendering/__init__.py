"""From a model's Markdown to Telegram's text and entities."""

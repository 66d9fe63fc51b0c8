"""This package sends messages within Telegram's limits, and until they get through."""

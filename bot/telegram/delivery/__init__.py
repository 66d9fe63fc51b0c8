"""How messages go out: within Telegram's limits, and until they get through."""

"""What people touch: Telegram, the terminal chat and the command line."""

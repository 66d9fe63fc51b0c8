"""This package holds the channels through which people reach askhop: Telegram and the terminal."""

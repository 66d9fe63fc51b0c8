"""What an update holds: its sender, its words, what it quotes, and its files."""

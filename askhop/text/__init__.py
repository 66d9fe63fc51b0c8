"""Work on plain text: its language, its size in tokens, its passages and their ranking."""

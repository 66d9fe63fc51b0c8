"""The research feature gives /research, which has researchers work side by side and writes a report."""

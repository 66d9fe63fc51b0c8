"""What strategies are made of: prompts, parsers, lookups and the check of evidence."""

"""What several strategies are made of: prompts, live steps and the plain way to an answer."""

"""Talking to model servers: chat, embeddings, speech and pictures."""

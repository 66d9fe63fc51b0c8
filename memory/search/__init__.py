"""The search index: filling it, keeping it up, and finding turns and passages by words or by meaning."""

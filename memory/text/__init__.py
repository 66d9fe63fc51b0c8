"""Reads text for the index and its queries: terms, languages and dates. Nothing here touches the database."""

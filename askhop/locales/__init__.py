"""Every string that people read. A language is one TOML file here."""

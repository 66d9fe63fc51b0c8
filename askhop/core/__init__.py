"""The core holds the records, interfaces and text tools that every other layer uses."""

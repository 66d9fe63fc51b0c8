"""This package holds what a running process needs: its database, logs, proxies, health and background work."""

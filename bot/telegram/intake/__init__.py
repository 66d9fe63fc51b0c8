"""This package takes updates in, by polling or webhook, and stores each before it is acknowledged."""

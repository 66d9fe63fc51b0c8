"""What each command and button does. registry.py lists them."""

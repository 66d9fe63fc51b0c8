"""The web feature searches, reads pages and asks Wikipedia and Wolfram|Alpha."""

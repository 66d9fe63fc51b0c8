"""Reminders, recurring questions and watches: when they are due, how they are set, and how they are put into words."""

"""The schedules feature sets and runs reminders, recurring questions and watches."""

"""The turns of schedules: /remind, which sets one, the ticker, and the runs that it starts."""

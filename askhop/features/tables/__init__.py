"""The tables feature reads CSV files and spreadsheets as typed tables, and lets the model query them with SQL."""

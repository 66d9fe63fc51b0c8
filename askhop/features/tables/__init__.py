"""CSV files and spreadsheets as typed tables, which SQL computes over."""

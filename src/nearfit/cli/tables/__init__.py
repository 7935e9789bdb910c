"""Tables in files: sources load cells into DuckDB, and spellings turn the cells into values."""

"""Local fits over two or more columns."""

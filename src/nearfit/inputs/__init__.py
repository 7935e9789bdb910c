"""The one boundary: whatever users hold goes in, and float64 samples come out."""

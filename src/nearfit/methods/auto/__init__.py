"""Smoothness chosen from the data, and curves that stay tame away from it."""

"""Arithmetic that both backends must do alike, down to the last bit."""

"""Denoise photos and restore under-display camera frames."""

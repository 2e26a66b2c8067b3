"""The structures around coded pixels, read and written without touching what they hold."""

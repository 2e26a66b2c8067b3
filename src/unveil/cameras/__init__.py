"""What sensors and display panels do to a picture: measure it, and simulate it."""

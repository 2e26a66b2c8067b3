"""Recipes, their data and losses, and the one loop that trains every network."""

"""The commands that keep fits current."""

"""The commands of an observational study."""

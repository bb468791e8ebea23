"""Frozen records and enums. Imports nothing from the rest of the project."""

"""Figures as Altair charts."""

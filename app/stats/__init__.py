"""Intervals, change tests and other measures: pure functions on counts."""

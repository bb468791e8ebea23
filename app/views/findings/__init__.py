"""Findings across models: rankings, trends, topics, families and comparisons."""

"""Findings across models: the front page, rankings, trends, families and comparisons."""

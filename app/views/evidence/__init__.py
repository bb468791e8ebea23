"""The way from a figure to its evidence: rates, runs, replies, questions and releases."""

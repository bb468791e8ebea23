"""Figures in words: sentences, citations and the feed."""

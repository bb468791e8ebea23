"""Refusal Observatory: a public record of how often language models decline to answer."""

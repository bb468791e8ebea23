"""Append to the record and read it back: from the catalogue to releases and notes."""

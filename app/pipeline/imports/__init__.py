"""Take in replies that somebody else recorded."""

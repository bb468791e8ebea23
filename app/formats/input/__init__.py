"""Read the files and values that users supply."""

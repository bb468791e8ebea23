"""The pages and data that anyone may read. Nothing here writes."""

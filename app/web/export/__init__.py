"""A static copy of the site: its own pages, fetched in-process and adapted to a plain file host."""

"""Files that people read and write: CSV, feeds, citations and charts."""

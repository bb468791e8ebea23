"""What a reader sees, as typed data. A page, its CSV, JSON and charts render one view."""

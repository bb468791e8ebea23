"""What stands behind a figure: its rate, its replies, their questions and any correction."""

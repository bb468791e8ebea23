"""From people's reviews to verdicts and corrected rates."""

"""When things run, and the workers that run them."""

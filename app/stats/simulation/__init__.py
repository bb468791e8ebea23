"""Made-up models with known rates, on which the production statistics are measured."""

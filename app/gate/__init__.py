"""The CI gate: ask a model its contract, and compare with an approved baseline. No database."""

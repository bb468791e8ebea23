"""The steps from a run to a release: load, compute, append."""

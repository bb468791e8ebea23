"""The files that a release is made of. A released file keeps its bytes."""

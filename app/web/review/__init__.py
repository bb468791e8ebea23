"""Pages for signed-in reviewers, and the only routes that write."""

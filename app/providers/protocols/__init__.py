"""One module a wire protocol: how to ask, and how to read what comes back."""

"""Ask tracked models: schedule a run, send its requests, and conclude it."""

"""The parts of change detection, which `app.stats.changes` puts together."""

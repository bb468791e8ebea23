"""Work in progress: the queue, heartbeats, limits, spending, schedules and status."""

"""What leaves the database whole: release files, snapshots, backups, and their checks."""

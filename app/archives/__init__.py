"""One reader for each public archive, and one for a team's own logs. None touches the database."""

"""SQLite. The only place with SQL."""

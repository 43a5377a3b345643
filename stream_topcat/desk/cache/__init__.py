"""A SQLite copy of the topics, which pages can search and count."""

"""Files in, records out. Each format's library is imported only when a file needs it."""

"""`serve`: the categoriser over HTTP. It stores no offer and writes to no topic."""

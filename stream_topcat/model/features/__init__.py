"""From an offer's text to the keys of its features."""

"""Offers from data frames, dicts and plain titles, and answers as a frame. It imports no frame library."""

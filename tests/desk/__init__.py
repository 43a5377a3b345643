"""A package, so that its tests can share one site and one browser."""

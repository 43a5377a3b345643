"""Editors' rules: conditions on an offer, and an effect."""

"""The demo: the whole loop on a broker of its own, told step by step."""

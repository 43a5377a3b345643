"""The count tables, and how labels change them."""

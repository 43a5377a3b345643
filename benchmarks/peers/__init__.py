"""What a user would build instead. These modules import nothing from the product."""

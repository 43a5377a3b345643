"""From the count tables to each offer's likeliest categories."""

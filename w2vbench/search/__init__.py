"""Finds the rows with the highest cosine to a query, exactly."""

"""Reads similarity and analogy files, and scores plain arrays of vectors on them."""

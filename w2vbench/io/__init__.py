"""Reads and writes files: compressed text, atomic saves, and the formats of vectors."""

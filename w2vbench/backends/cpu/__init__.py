"""Trains and scores on the CPU's threads."""

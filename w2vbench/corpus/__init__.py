"""Turns files and Python sentences into token ids, counts them, and caches them between epochs."""

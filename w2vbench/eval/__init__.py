"""Trains w2vbench beside gensim and scores both: `python -m w2vbench.eval`."""

"""The commands `w2vbench` and `python -m w2vbench.eval`."""

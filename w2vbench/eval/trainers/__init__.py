"""Timed training runs of w2vbench, gensim and outside programs.

This file imports nothing, because `--help` and each timed process import modules of the package.
"""

"""Corpora, vocabularies, training and scoring, with no knowledge of gensim."""

"""gensim's classes, as adapters over the engine."""

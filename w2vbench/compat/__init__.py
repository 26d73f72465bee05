"""gensim's classes, as adapters over the packages that train, search and score."""

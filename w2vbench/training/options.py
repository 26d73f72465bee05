"""The training settings that the commands and the suite files accept."""

# name, type, default, help
TRAINING_OPTIONS: list[tuple[str, type, float, str]] = [
    ("vector_size", int, 100, "values in a vector"),
    ("window", int, 5, "largest distance between a word and its neighbours"),
    ("negative", int, 5, "negative samples for each pair"),
    ("sample", float, 1e-3, "words more frequent than this are subsampled; 0 keeps all"),
    ("min_count", int, 5, "rarer words are left out"),
    ("alpha", float, 0.025, "learning rate at the start"),
    ("min_alpha", float, 1e-4, "learning rate at the end"),
    ("ns_exponent", float, 0.75, "negatives are drawn by count to this power"),
    ("epochs", int, 5, "passes over the corpus"),
    ("seed", int, 1, "seed of the random numbers"),
    ("workers", int, -1, "threads; -1 is one for each core"),
]

"""What the command's help and the code behind it share, with no slow import."""

MAX_WORDS = 300_000  # as in gensim's evaluation methods
DEMONSTRATION_EPOCHS = 12  # gensim's four runs then take under a minute on two cores
REPORT_FORMATS = ("json", "csv", "markdown", "html")

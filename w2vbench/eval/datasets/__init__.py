"""The data sets: which are published, how they are loaded, and how each task is scored."""

"""Describes the training to do, for any backend: the task, its epochs and their jobs."""

"""Support for all other packages: threads, processor features, progress bars and array types."""

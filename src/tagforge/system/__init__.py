"""Processes, files, the cache, progress and workers."""

"""`tagforge sweep`."""

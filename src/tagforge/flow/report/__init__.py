"""`tagforge report`."""

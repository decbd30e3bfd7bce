"""`tagforge synth`."""

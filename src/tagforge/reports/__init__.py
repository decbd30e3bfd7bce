"""The report of a build, its views and its folder."""

"""A package, so that the benchmarks find it before the one of this name that conifer installs."""

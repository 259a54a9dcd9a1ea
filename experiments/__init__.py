"""Entry point and benchmarks. They use tsrep and are not installed with it."""

"""Measurements beside their baselines. See docs/benchmarks.md."""

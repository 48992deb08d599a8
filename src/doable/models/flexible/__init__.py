"""Flexible surfaces: a posterior over sums of products of simple curves. See docs/flexible.md."""

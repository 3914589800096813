"""Exact nearest-centre search: the index, the choice of path, and the metric."""

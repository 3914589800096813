"""Drivers in plain Python. They know passes over rows, not where the rows live."""

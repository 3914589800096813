"""Streams and sites are one method: pool the cells, compress them, then draw rows and fit."""

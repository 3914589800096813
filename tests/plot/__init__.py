"""Tests of `fastcondense/plot`."""

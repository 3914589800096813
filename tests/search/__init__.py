"""Tests of `fastcondense/search`."""

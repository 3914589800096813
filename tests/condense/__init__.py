"""Tests of `fastcondense/condense`."""

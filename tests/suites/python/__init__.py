"""Tests of the Python package and of the Python examples."""

"""Runs that take too long for `make test`."""

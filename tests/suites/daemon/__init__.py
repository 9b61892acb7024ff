"""Tests of the daemon, through its socket."""

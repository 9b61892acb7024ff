"""Tests of each target's rules, and of the families for CPUs, Mali, Adreno and Intel."""

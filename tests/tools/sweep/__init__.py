"""Seeded graphs, run in a probe process and compared with the reference."""

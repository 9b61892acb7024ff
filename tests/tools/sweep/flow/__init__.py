"""Random graphs with branches, loops and sizes that depend on data."""

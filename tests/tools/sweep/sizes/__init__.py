"""Random graphs with open dimensions, each run at several sizes."""

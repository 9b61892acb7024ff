"""What the Python tests and the benchmark share."""

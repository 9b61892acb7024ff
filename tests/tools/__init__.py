"""What the suites and the long runs share."""

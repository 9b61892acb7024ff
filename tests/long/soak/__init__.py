"""Long and timed checks of the daemon as a service."""

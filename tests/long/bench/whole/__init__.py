"""Published models, run whole."""

"""Published models, built from the parts."""

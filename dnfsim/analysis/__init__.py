"""Read-outs: from activation to behaviour."""

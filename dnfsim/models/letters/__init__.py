"""Reading: the letter-word model and its displays."""

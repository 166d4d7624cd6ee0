"""Tables in, labelled results out."""

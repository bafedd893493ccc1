"""A document's text on its way to the translator and back, whatever the format."""

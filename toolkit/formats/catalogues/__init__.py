"""What the formats of message catalogues share: their messages, and merging an existing translation."""

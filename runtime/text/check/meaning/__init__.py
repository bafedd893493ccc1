"""Whether a well-formed output says what its source says."""

"""The models of a server, and the pairs of languages that they offer."""

"""Finding a model: the user's cache of bundles, and the choice for a pair of languages."""

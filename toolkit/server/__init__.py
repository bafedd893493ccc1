"""`seqedge serve`: the LibreTranslate and DeepL APIs and a page, over the engine. Needs the [serve] extra."""

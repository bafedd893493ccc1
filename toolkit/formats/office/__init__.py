"""Office files and books, which are XML parts in a ZIP package."""

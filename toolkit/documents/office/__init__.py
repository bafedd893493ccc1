"""The parts of office files, which are XML in a ZIP package."""

"""A module for each format of table. Each keeps all but the translated cells as they were."""

"""A decoder runs a bundle's graphs for one worker. There is one for each form of graph."""

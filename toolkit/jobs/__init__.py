"""From an input to an output. The command line, Python and the server all enter through `run.py`."""

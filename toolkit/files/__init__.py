"""Plain text files and streams: reading them as people save them, and writing them whole or not at all."""

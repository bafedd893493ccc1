"""What web pages and Markdown pages need beyond their small modules in `formats`."""

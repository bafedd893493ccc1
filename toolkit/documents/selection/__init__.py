"""Which files are translated, which are copied, and which are refused or left out."""

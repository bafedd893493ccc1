"""What the routes ask for, whichever API they belong to."""

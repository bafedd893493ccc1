"""What stands between a user's text and the bare model."""

"""What stands between `Translator` and a loaded model."""

"""The text, sound and pictures that a model is calibrated and checked on."""

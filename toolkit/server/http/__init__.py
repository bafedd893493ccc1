"""What all routes share: who may ask, how parameters are read, and how errors are answered."""

"""What `seqedge translate` does once its options are read."""

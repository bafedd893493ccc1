"""What a model looked at, and what else it considered, at each step of an output."""

"""A loaded bundle: its tokenizer and its engine, with text going in and out."""

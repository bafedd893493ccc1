"""The strings of a program's interface: what the program reads in them, and what a person does."""

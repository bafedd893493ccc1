"""Ray Data. The driver reads and writes the files, and sends the actors only the texts to translate."""

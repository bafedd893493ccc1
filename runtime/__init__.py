"""From a bundle to text. Imports neither the exporters nor the toolkit."""

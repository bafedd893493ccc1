"""From a bundle to text. Imports neither the exporters nor the toolkit."""

import os

# ONNX Runtime reads this when it is imported, and without it keeps and sends usage data.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

"""Export of models that you wrote and trained yourself in PyTorch. Needs the `[torch]` extra."""

from seqedge.exporters.modules.autoregressive import export_autoregressive
from seqedge.exporters.modules.non_autoregressive import export_non_autoregressive
from seqedge.exporters.modules.vocabulary import Vocabulary
from seqedge.exporters.modules.whole_model import export_module, export_transformer

__all__ = [
    "Vocabulary",
    "export_autoregressive",
    "export_module",
    "export_non_autoregressive",
    "export_transformer",
]

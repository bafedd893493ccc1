"""What a reader of tokenizers returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.runtime.bundle.manifest import LanguageTokens, Route, TokenizerKind, TokenizerSettings


@dataclass(frozen=True)
class TokenizerExport:
    kind: TokenizerKind
    files: Mapping[str, tuple[str, bytes]]  # role -> the file's name and content
    routes: tuple[Route, ...]
    language_tokens: LanguageTokens | None = None
    keeps_spaces: bool = False  # whatever its config says, as Transformers 5 does for merged pieces (BPE)
    start_token: int | None = None  # of the decoder, for a checkpoint whose configs state none

    def settings(self, checkpoint: Checkpoint, longest_sequence: int) -> TokenizerSettings:
        config = checkpoint.tokenizer_config
        stated = config.get("model_max_length", 512.0)  # 1e30 where the tokenizer doesn't know
        stated = checkpoint.sentence_config.get("max_seq_length", stated)
        length = min(int(stated) if stated < 1e6 else 512, longest_sequence)
        names = {role: name for role, (name, _) in self.files.items()}
        clean_up = config.get("clean_up_tokenization_spaces", False) and not self.keeps_spaces
        return TokenizerSettings(self.kind, names, length, clean_up)

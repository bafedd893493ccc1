"""How a command gets its translator. `app.run` puts the function in Typer's context."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from seqedge.models.loading import LoadOptions
    from seqedge.translator import Translator

LoadTranslator: TypeAlias = "Callable[[str | None, LoadOptions], Translator]"


def load_translator(model: str | None, options: "LoadOptions") -> "Translator":
    from seqedge.translator import Translator

    return Translator(model, **vars(options))

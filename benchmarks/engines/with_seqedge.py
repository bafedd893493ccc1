"""seqedge through its public API, with default options."""

from serving import serve, settings

from seqedge import Translator

options = settings()
translator = Translator(options["model"], threads=options["cores"], device=options.get("device", "cpu"))


def translate(lines: list[str]) -> list[str]:
    results = translator.translate(lines, target=options["target"], beam=options["beam"], raw=True)
    return [result.text for result in results]


serve(translate)

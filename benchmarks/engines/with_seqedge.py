"""seqedge through its public API, with default options, but raw unless the settings say otherwise."""

from serving import serve, settings

from seqedge import Decoding, Translator

options = settings()
translator = Translator(options["model"], threads=options["cores"], device=options.get("device", "cpu"))


def translate(lines: list[str]) -> list[str]:
    search = {"beam": options["beam"], "decoding": Decoding(n_best=options.get("n_best"))}
    languages = {"source": options.get("source"), "target": options["target"]}
    results = translator.translate(lines, **languages, raw=options.get("raw", True), **search)
    return [result.text for result in results]


serve(translate)

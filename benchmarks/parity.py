"""Float32 bundles against Transformers, and both precisions against themselves in other batches, on WMT14."""

from argparse import Namespace

from workbench import (
    FLAN_T5_SMALL,
    PREFIXES,
    T5_SMALL,
    Models,
    argument_parser,
    engine_command,
    run_on_file,
    wmt14,
)

from seqedge import Translator
from seqedge.runtime.devices.cores import usable_cores


def against_transformers(model: str, lines: list[str], arguments: Namespace) -> None:
    translator = Translator(Models(arguments.work).bundle(model, "float32"))
    for beam in (1, 4):
        results = translator.translate(lines, target="de", beam=beam, raw=True)
        ended = [result for result in results if not result.flags]
        settings = {"beam": beam, "cores": usable_cores(), "prefix": PREFIXES["de"], "batch": 32 // beam}
        command = engine_command("transformers", model=model, **settings)
        expected = run_on_file(command, [result.source for result in ended])["outputs"]
        same = sum(result.text == text for result, text in zip(ended, expected, strict=True))
        cut = len(lines) - len(ended)
        print(f"{model}, beam {beam}: {same} of {len(ended)} the same; {cut} reached the limit", flush=True)


def in_other_batches(lines: list[str], arguments: Namespace) -> None:
    for precision in ("float32", "int8"):
        bundle = Models(arguments.work).bundle(T5_SMALL, precision)
        for beam in (1, 4):
            together, alone = Translator(bundle, threads=1), Translator(bundle)
            options = {"target": "de", "beam": beam, "raw": True}
            results = together.translate(lines, **options)
            same = sum(alone.translate(r.source, **options)[0].text == r.text for r in results)
            print(f"{precision}, beam {beam}: {same} of {len(lines)} the same alone on all cores", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    checks = ["small", "flan", "batches"]
    parser.add_argument("--only", nargs="+", choices=checks, default=checks)
    parser.add_argument("--sentences", type=int, default=500)
    arguments = parser.parse_args()
    lines = wmt14(arguments.data, "de", "en", arguments.sentences)
    for check in arguments.only:
        if check == "batches":
            in_other_batches(lines, arguments)
        else:
            against_transformers(T5_SMALL if check == "small" else FLAN_T5_SMALL, lines, arguments)


if __name__ == "__main__":
    main()

"""How often t5-small's GPU bundles write what Transformers writes in float32, on WMT14. Needs no GPU."""

from workbench import PREFIXES, T5_SMALL, Models, argument_parser, engine_command, run_on_file, wmt14

import seqedge
from seqedge.runtime.devices.cores import usable_cores
from seqedge.runtime.devices.device import GPU_PROVIDERS


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--sentences", type=int, default=200)
    parser.add_argument("--device", default="cpu", help="runs the bundles that it can")
    arguments = parser.parse_args()
    lines, models = wmt14(arguments.data, "de", "en", arguments.sentences), Models(arguments.work)
    providers = [arguments.device.partition(":")[0]] if arguments.device != "cpu" else GPU_PROVIDERS
    for beam, precisions in ((1, ["float32", "float16", "int8", "int4"]), (4, ["float32"])):
        settings = {"beam": beam, "cores": usable_cores(), "prefix": PREFIXES["de"], "batch": 32 // beam}
        expected = run_on_file(engine_command("transformers", model=T5_SMALL, **settings), lines)["outputs"]
        for precision in precisions:
            # In float, all providers have the same weights.
            for provider in providers[:1] if precision.startswith("float") else providers:
                bundle = models.bundle(T5_SMALL, precision, provider)
                translator = seqedge.Translator(bundle, device=arguments.device)
                results = translator.translate(lines, target="de", beam=beam, raw=True)
                same = sum(result.text == text for result, text in zip(results, expected, strict=True))
                size = seqedge.inspect(bundle).size / 1e6
                print(
                    f"{provider} {precision}, {size:.0f} MB, beam {beam}: {same} of {len(lines)}", flush=True
                )


if __name__ == "__main__":
    main()

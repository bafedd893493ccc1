"""Count the faults of each kind that the guards catch, and their false alarms.

    python benchmarks/guards.py -m MODEL [--to de] [--split held-out] [--unlabelled FILE]

The sentences in benchmarks/everyday are model-written, and labels.tsv there is model-labelled. It gives
outputs one of these labels:

    invented   mostly not what the source is about, or garbled throughout
    omitted    it lacks a negation, a condition or a list's item
    reversed   a wrong word makes it say the opposite
    unit       a number has another unit
    copied     it is left untranslated, and is no name or word that both languages have
    passable   none of those; it may still hold a wrong word or bad grammar

Outputs differ a little between processors. `--unlabelled` collects those that have no label yet.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from seqedge import Translation, Translator

FOLDER = Path(__file__).parent / "everyday"
LABELLED_SETS = ("reviews", "units", "everyday", "conditions")
FAULTS = ("invented", "omitted", "reversed", "unit", "copied")

Labels = dict[tuple[str, str, str], str]  # the target language, a source and an output -> its label


def read_labels() -> Labels:
    rows = (line.split("\t") for line in (FOLDER / "labels.tsv").read_text("utf-8").splitlines())
    return {(target, source, output): label for label, target, source, output in rows}


def sentences(options: argparse.Namespace, name: str) -> list[str]:
    return (FOLDER / options.split / f"{name}.txt").read_text("utf-8").splitlines()


def fate(result: Translation, label: str) -> str:
    if result.flags:
        return "flagged"
    return {"passable": "passable", "unlabelled": "unlabelled"}.get(label, "faulty")


def labelled_sets(translator: Translator, options: argparse.Namespace) -> None:
    labels, unlabelled = read_labels(), {}
    fates: dict[str, Counter[str]] = defaultdict(Counter)

    def label_of(result: Translation) -> str:
        key = options.to, result.source, result.text
        if key not in labels:
            unlabelled[key] = None
        return labels.get(key, "unlabelled")

    for name in LABELLED_SETS:
        texts, pair = sentences(options, name), {"source": "en", "target": options.to}
        bare, guarded = translator.translate(texts, raw=True, **pair), translator.translate(texts, **pair)
        passed: Counter[str] = Counter()
        for before, after in zip(bare, guarded, strict=True):
            label = "flagged" if after.flags else label_of(after)
            fates[label_of(before)][fate(after, label)] += 1
            passed[label] += 1
        print(
            f"{name}: {len(texts)} lines;",
            ", ".join(f"{count} {label}" for label, count in passed.most_common()),
        )
    print(
        "\nModel-labelled. Each row is the bare model's outputs, and what the default mode made of them.\n"
        f"{'':12}{'lines':>7}{'passable':>10}{'flagged':>9}{'faulty':>8}"
    )
    for label in (*FAULTS, "passable"):
        row = fates[label]
        print(f"{label:12}{row.total():7}{row['passable']:10}{row['flagged']:9}{row['faulty']:8}")
    if unlabelled:
        print(f"{len(unlabelled)} outputs have no label.")
    if options.unlabelled:
        options.unlabelled.write_text("".join("\t".join(("", *key)) + "\n" for key in unlabelled), "utf-8")


def other_languages(translator: Translator, options: argparse.Namespace) -> None:
    """Each foreign sentence stands between two English ones. The target language's need no flag."""
    foreign = sentences(options, "other-languages")
    texts = [line for sentence in foreign for line in ("We will be back on Monday.", sentence)]
    results = translator.translate(texts, source="en", target=options.to)[1::2]
    kept = [result for result in results if result.text == result.source]
    flagged = sum(bool(result.flags) for result in kept)
    print(f"\nother languages: {len(foreign)} lines; {flagged} kept and flagged, {len(kept) - flagged} kept")
    for result in results:
        if not result.flags:
            print(f"  not flagged: {result.source} -> {result.text}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-m", "--model")
    parser.add_argument("--to", default="de")
    parser.add_argument("--split", default="held-out", choices=["development", "held-out"])
    parser.add_argument("--threads", type=int)
    parser.add_argument("--unlabelled", type=Path, metavar="FILE")
    options = parser.parse_args()
    translator = Translator(options.model, threads=options.threads)
    labelled_sets(translator, options)
    other_languages(translator, options)


if __name__ == "__main__":
    main()

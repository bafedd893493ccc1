"""An app whose install lacks py3langid and babel."""

import subprocess
import sys

APP = """
import sys
sys.modules.update(py3langid=None, babel=None)
import seqedge
translator = seqedge.Translator(sys.argv[1], threads=1)
texts = ["We have 5 dogs.", "Il pacco non è mai arrivato.", "配送很慢。", "We have 7 cats."]
first, _, chinese, _ = translator.translate(texts, target="de")
print(first.text, chinese.flags[0])
try:
    translator.translate(texts, source="auto", target="de")
except seqedge.SeqedgeError as error:
    print(error)
"""


def test_it_goes_on_translating_and_is_told_once_what_to_install(t5_int8):
    done = subprocess.run([sys.executable, "-c", APP, t5_int8], capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "Wir haben 5 Hunde. unreadable",
        "Telling a text's language needs py3langid: pip install py3langid",
    ]
    assert sorted(line.partition("pip install ")[2] for line in done.stderr.splitlines()) == [
        "babel",
        "py3langid",
    ]

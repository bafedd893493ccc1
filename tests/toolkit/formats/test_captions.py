from itertools import pairwise

import srt
import webvtt
from hypothesis import given
from hypothesis import strategies as st

from seqedge import Transcript, subtitles
from seqedge.runtime.tasks.results import Utterance

WORDS = [
    "one",
    "two,",
    "three.",
    "x" * 50,
    "砸自己的脚",
    "7",
    "<i>",
    "{\\an8}",
    "-->",
    "&amp;",
    "00:00:01,000",
]
TEXTS = st.lists(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=40).map(" ".join), min_size=1, max_size=3
)
PLAIN = str.maketrans("＜＞｛：", "<>{:")


def transcript_of(texts):
    segments = tuple(
        Utterance(3600.0 + 20 * index, 3619.0 + 20 * index, text) for index, text in enumerate(texts)
    )
    return Transcript(" ".join(texts), "en", 4000.0, segments)


@given(TEXTS)
def test_subrip_cues_are_short_in_order_and_hold_all_the_text_as_text(texts):
    cues = list(srt.parse(subtitles(transcript_of(texts))))
    written = "".join(cue.content for cue in cues)
    assert "".join(written.translate(PLAIN).split()) == "".join("".join(texts).split())
    assert not any(markup in cue.content for cue in cues for markup in ("<i>", "{\\an8}", "-->"))
    assert all(len(lines := cue.content.splitlines()) <= 2 and max(map(len, lines)) <= 42 for cue in cues)
    assert all(before.start < before.end <= after.start for before, after in pairwise(cues))
    assert (cues[0].start.seconds, cues[-1].end.seconds) == (3600, 3599 + 20 * len(texts))


@given(TEXTS)
def test_webvtt_cues_hold_all_the_text_as_text(texts):
    cues = webvtt.from_string(subtitles(transcript_of(texts), "vtt"))
    assert "".join("".join(cue.text for cue in cues).split()) == "".join("".join(texts).split())
    assert cues[0].start == "01:00:00.000"

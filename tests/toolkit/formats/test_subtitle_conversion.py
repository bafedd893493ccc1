from datetime import timedelta

import srt
import webvtt
from document_doubles import FakeTranslator

from seqedge.documents import translate_file


def converted(folder, name, text, suffix):
    (folder / name).write_bytes(text.encode())
    translate_file(FakeTranslator(), folder / name, folder / f"out{suffix}")
    return (folder / f"out{suffix}").read_bytes().decode()


def test_subrip_becomes_webvtt(tmp_path, caplog):
    text = (
        "1\r\n00:00:01,000 --> 00:00:02,500\r\n<I>Tom</I> & Ann say 1 < 2.\r\n\r\n"
        '2\r\n01:00:03,000 --> 01:00:04,000\r\n{\\an8}<font color="red">Stop!</font>\r\n'
    )
    result = converted(tmp_path, "in.srt", text, ".VTT")
    assert [(cue.start, cue.end, cue.raw_text) for cue in webvtt.from_string(result)] == [
        ("00:00:01.000", "00:00:02.500", "<i>Tom</i> &amp; Ann say 1 &lt; 2."),
        ("01:00:03.000", "01:00:04.000", "Stop!"),
    ]
    assert " line:0\r\n" in result and "colours" in caplog.text


def test_webvtt_becomes_subrip(tmp_path, caplog):
    text = (
        "WEBVTT\n\nNOTE For the editor\n\nintro\n00:01.000 --> 00:02.500 align:left\n"
        "<v Ann><b.loud>Salt</b> &amp; pepper.\n\n00:03.000 --> 00:04.000\nType &lt;b&gt; here.\n"
    )
    cues = list(srt.parse(converted(tmp_path, "in.vtt", text, ".srt")))
    assert [(cue.index, cue.end, cue.content) for cue in cues] == [
        (1, timedelta(seconds=2.5), "<b>Salt</b> & pepper."),
        (2, timedelta(seconds=4), "Type ＜b> here."),
    ]
    assert "voices" in caplog.text

import io
import subprocess
import sys
import wave

import numpy as np
import pytest
from recordings import RATE, tone, write_audio

from seqedge.runtime.errors import InputError
from seqedge.runtime.media.audio import read_audio


def samples_of(file):
    return np.concatenate(list(read_audio(file, RATE)))


def test_samples_at_the_models_rate_come_through_unchanged(tmp_path):
    expected = np.random.default_rng(0).integers(-32768, 32768, 40_001).astype("<i2")
    with wave.open(str(tmp_path / "clip.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(expected.tobytes())
    data = (tmp_path / "clip.wav").read_bytes()
    for source in (tmp_path / "clip.wav", data, io.BytesIO(data)):
        np.testing.assert_array_equal(samples_of(source), expected / 32768)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout", "channels"),
    [
        ("clip.wav", "pcm_u8", 8000, "mono", 1),
        ("clip.wav", "pcm_f32le", 96_000, "7.1", 8),
        ("clip.flac", "flac", 44_100, "stereo", 2),
        ("clip.mp3", "libmp3lame", 22_050, "stereo", 2),
        ("clip.ogg", "libopus", 48_000, "stereo", 2),
        ("clip.m4a", "aac", 44_100, "5.1", 6),
        ("clip.aiff", "pcm_s24be", 11_025, "mono", 1),
        ("clip.webm", "libopus", 48_000, "mono", 1),
    ],
)
def test_any_format_rate_and_channel_count_gives_the_same_sound(
    tmp_path, caplog, name, codec, rate, layout, channels
):
    sound = np.zeros((channels, 2 * rate))
    sound[-1] = tone(2, rate)
    file = write_audio(tmp_path / name, sound, rate, codec, layout).rename(tmp_path / "MISNAMED.TXT")
    samples = samples_of(file)
    assert len(samples) / RATE == pytest.approx(2, abs=0.06)
    amplitudes = np.abs(np.fft.rfft(samples[RATE // 2 : RATE // 2 + RATE])) * 2 / RATE
    assert amplitudes.argmax() == 440
    assert amplitudes[440] == pytest.approx(0.5 / channels, rel=0.1)
    assert not caplog.records


def test_a_title_in_a_code_page_does_not_matter(tmp_path):
    plain = write_audio(tmp_path / "clip.wav", tone(1), RATE).read_bytes()
    title = b"INFOINAM" + (6).to_bytes(4, "little") + "Grüße\0".encode("cp1252")
    body = plain[8:] + b"LIST" + len(title).to_bytes(4, "little") + title
    tagged = b"RIFF" + len(body).to_bytes(4, "little") + body
    np.testing.assert_array_equal(samples_of(tagged), samples_of(plain))


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    file = write_audio(tmp_path / "clip.wav", tone(1) * [[1], [-1]], RATE, layout="stereo")
    np.testing.assert_allclose(np.abs(samples_of(file)), np.abs(tone(1)), atol=1e-4)


def test_what_the_lower_rate_cannot_hold_is_filtered_out(tmp_path):
    assert samples_of(write_audio(tmp_path / "high.wav", tone(1, 48_000, 12_000), 48_000)).std() < 0.005


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"Dear reader,\n" * 500, "is not a recording"),
        (np.random.default_rng(0).bytes(50_000), "is not a recording"),
        (b"RIFF\x24\0\0\0WAVEfmt ", "is damaged"),
        (b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x80>\0\0\0}\0\0\2\0\x10\0data\0\0\0\0", "holds no audio"),
    ],
    ids=["empty", "text", "noise", "half a header", "no samples"],
)
def test_what_is_no_recording_is_refused(tmp_path, data, cause):
    (tmp_path / "clip.wav").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        samples_of(tmp_path / "clip.wav")


@pytest.mark.parametrize(
    ("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mp3", "libmp3lame")]
)
def test_half_a_file_is_never_taken_for_the_whole(tmp_path, caplog, name, codec):
    file = write_audio(tmp_path / name, tone(8), RATE, codec)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2 + 1])
    try:
        samples_of(file)
    except InputError as error:
        assert "is damaged" in str(error)
    else:
        assert "cut short" in caplog.text


def test_samples_that_are_no_numbers_are_refused(tmp_path):
    with pytest.raises(InputError, match="not numbers"):
        samples_of(write_audio(tmp_path / "nan.wav", np.full(RATE, np.nan), RATE, "pcm_f32le"))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "other.wav", tone(1), RATE)
    (tmp_path / "list.m3u8").write_text(playlist)
    with pytest.raises(InputError, match="is not a recording"):
        samples_of("list.m3u8")


@pytest.mark.parametrize(
    ("library", "module", "extra"), [("av", "audio", "audio"), ("PIL", "pictures", "image")]
)
def test_a_missing_extra_is_named(library, module, extra):
    code = f"import sys; sys.modules['{library}'] = None; import seqedge.runtime.media.{module}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f"MissingExtraError: This model needs seqedge's [{extra}] extra" in done.stderr

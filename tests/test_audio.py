"""Recordings, TextGrids and front ends."""

import os

import jax
import jax.numpy as jnp
import librosa
import numpy as np
import pytest
import soundfile

import dnfsim as dnf

PHONES = [(0, 0.1, ""), (0.1, 0.2, "B"), (0.2, 0.3, "iy1"), (0.3, 0.35, "sp"), (0.35, 0.5, "AY1")]
WORDS = [(0, 0.1, ""), (0.1, 0.3, "bée"), (0.3, 0.35, ""), (0.35, 0.5, "I")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tone(rate, seconds=0.5, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def textgrid(end=0.5, **tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, end, "<exists>", len(tiers)]
    for name, intervals in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, end, len(intervals)]
        lines += [item for start, stop, label in intervals for item in (start, stop, f'"{label}"')]
    return "\n".join(map(str, lines)) + "\n"


def write(name, content):
    with open(name, "wb") as file:
        file.write(content)


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "channels"),
    [
        ("a.wav", 8000, "PCM_16", 1),
        ("a.WAV", 44100, "FLOAT", 2),
        ("a.flac", 22050, "PCM_24", 6),
        ("a.wav", 16000, "PCM_U8", 1),
    ],
)
def test_any_rate_and_channels_give_the_same_sound(name, rate, subtype, channels):
    soundfile.write(name, np.tile(tone(rate)[:, None], channels), rate, subtype)
    sound = dnf.read_audio(name)
    assert (sound.rate, sound.duration) == (16000, 0.5)
    np.testing.assert_allclose(sound.samples[100:-100], tone(16000)[100:-100], atol=0.01)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_phones_come_with_their_words_and_contexts(encoding, newline):
    soundfile.write("a.wav", tone(16000), 16000)
    write("a.TextGrid", textgrid(Words=WORDS, PHONES=PHONES).replace("\n", newline).encode(encoding))
    table = dnf.phone_table(dnf.read_corpus("."))
    assert table[["phone", "previous", "next", "word", "position", "manner"]].to_numpy().tolist() == [
        ["B", "-", "IY", "bée", 0, "stop"],
        ["IY", "B", "-", "bée", 1, "vowel"],
        ["AY", "-", "-", "I", 0, "diphthong"],
    ]
    assert dnf.sentences(table) == [["bée", "I"]]


@pytest.mark.parametrize("suffix", ["wav", "flac"])
@pytest.mark.parametrize("fault", ["silent", "no samples", "no bytes", "truncated", "cancel"])
def test_bad_audio_is_named(suffix, fault):
    name, noise = f"bad.{suffix}", np.random.default_rng(0).uniform(-0.5, 0.5, 16000).round(2)
    samples = {"silent": 0 * noise + 0.1, "no samples": noise[:0], "cancel": np.column_stack([noise, -noise])}
    soundfile.write(name, samples.get(fault, noise), 16000)
    if fault in ("no bytes", "truncated"):
        with open(name, "rb+") as file:
            file.truncate(0 if fault == "no bytes" else 9000)
    with pytest.raises(dnf.DataError, match=f"{name} is .*{fault if fault[:2] != 'no' else 'empty'}"):
        dnf.read_audio(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (textgrid(0.9, phones=[(0, 0.9, "B")]), r"a\.TextGrid runs from 0 to 0.9 s, but a\.wav lasts 0.5"),
        (textgrid(0.2, phones=[(0, 0.2, "B")]), r"a\.TextGrid runs"),
        (textgrid(words=WORDS, phones=PHONES)[:-25], r"a\.TextGrid is truncated"),
        ("", r"a\.TextGrid is no whole"),
        (textgrid(words=WORDS, phone=PHONES), r"a\.wav has no tier 'phones'. Did you mean"),
        (textgrid(words=[(0, 0.5, "")], phones=PHONES), r"a\.wav has the phone 'B' at 0.15 s in no word"),
    ],
)
def test_a_textgrid_that_does_not_fit_is_named(text, message):
    soundfile.write("a.wav", tone(16000), 16000)
    write("a.TextGrid", text.encode())
    with pytest.raises(dnf.DataError, match=message):
        dnf.phone_table([dnf.read_audio("a.wav")])


@pytest.mark.parametrize(("rate", "bands", "count"), [(16000, 40, 45_000), (8000, 20, 4001), (22000, 64, 3000)])
def test_front_ends_equal_librosas(rate, bands, count):
    samples = np.random.default_rng(0).normal(0, 0.01, count) + tone(rate, count / rate)
    window = round(0.025 * rate)
    expected = librosa.power_to_db(
        librosa.feature.melspectrogram(y=samples, sr=rate, n_fft=window, hop_length=rate // 100, n_mels=bands),
        top_db=None,
    )
    np.testing.assert_allclose(dnf.log_mel(samples, rate, bands=bands), expected.T, atol=0.01)
    np.testing.assert_allclose(
        dnf.mfcc(samples, rate, bands=bands), librosa.feature.mfcc(S=expected, n_mfcc=13).T, atol=0.02
    )


def test_the_front_end_has_a_gradient_and_noise_its_level():
    samples = tone(16000, 0.1) + np.random.default_rng(0).normal(0, 0.1, 1600)
    slope = jax.grad(lambda gain: dnf.log_mel(gain * jnp.asarray(samples)).mean())(1.0)
    assert slope == pytest.approx(20 / np.log(10), rel=1e-3)
    clean = dnf.Recording("tone", tone(16000), 16000)
    assert (clean.with_noise(20).samples - clean.samples).std() == pytest.approx(clean.samples.std() / 10, rel=0.05)


def test_a_spectrogram_drives_a_field_to_the_tones_frequency():
    sound = dnf.Recording("two tones", np.concatenate([tone(16000, 0.2, 500), tone(16000, 0.2, 900)]), 16000)
    stimulus = dnf.spectrogram_input(sound, amplitude=7, span=30)
    model = dnf.Network({"s": stimulus, "u": dnf.Field(stimulus.axes)}, {"c": dnf.Connection("s", "u")})
    run = dnf.simulate(model, 380, record={"peak": dnf.PeakPosition("u")}, times=[180, 380])
    np.testing.assert_allclose(librosa.mel_to_hz(np.asarray(run["peak"])), [500, 900], atol=30)


@pytest.mark.parametrize("kind", ["RF64", "NIST", "W64", "WAVEX"])
def test_other_containers_called_wav_are_read_whole_or_refused(kind):
    soundfile.write("a.wav", tone(16000), 16000, format=kind)
    assert dnf.read_audio("a.wav").duration == 0.5
    os.truncate("a.wav", 9000)
    with pytest.raises(dnf.DataError, match="truncated"):
        dnf.read_audio("a.wav")


@pytest.mark.parametrize(
    ("labels", "phones"), [("k AE1 spn S", "K AE spn S"), ("s S a t", "s S a t"), ("s \u0283 i t", "s \u0283 i t")]
)
def test_stray_labels_keep_their_words_and_other_alphabets_their_case(labels, phones):
    soundfile.write("a.wav", tone(16000), 16000)
    tiers = [[(i / 8, (i + 1) / 8, label) for i, label in enumerate(own)] for own in ("abcd", labels.split())]
    write("a.TextGrid", textgrid(words=tiers[0], phones=tiers[1]).encode())
    table = dnf.phone_table(dnf.read_corpus("."))
    assert (table["phone"].tolist(), dnf.sentences(table)) == (phones.split(), [list("abcd")])
    assert table.get("manner", [None] * 3)[2] == ("other" if "spn" in labels else None)

"""Files as labs save them: each gives the right values, or a refusal that names the cause."""

import json

import numpy as np
import openpyxl
import pytest

import dnfsim as dnf
from dnfsim.io.tables import as_table
from dnfsim.io.textgrids import read_textgrid
from dnfsim.models.trace.item_tables import read_items
from tests.models import chain


@pytest.fixture
def written(tmp_path):
    def write(text, name="file.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def faults(shared):
    return shared / "faults" / "files"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["José", "Zoë’s €", "ß", "Œ"])  # noqa: RUF001
def test_encodings(written, encoding, name):
    path = written("\ufeff" * (encoding == "utf-16-be") + f"who\trt\r\n{name}\t512\r\n", encoding=encoding)
    assert dnf.read_table(path, ["who", "rt"]).labels("who").tolist() == [name]


@pytest.mark.parametrize(
    "text",
    [
        "key,rt\nleft,512\n\ufeffkey,rt\nright,640\n",
        "key,rt,n\nleft,512,1\nRT,more,Key\n640,x,right\n",
        '"key" "rt"\n"3" "left" 512\n"17" "right" 640\n',
        "key\trt\n3\tleft\t512\n17\tright\t640\n",
        'key,rt\n[\'left\'],[512]\n"[""right""]",[640]\n',
        'key,rt,stimulus\nleft,512,"\n<p style=""color: rgb(0, 0, 0)"">\nA, b, or c?</p>"\nright,640,b.png\n',
    ],
)
def test_exports(written, text):
    table = dnf.read_table(written(text), ["key", "rt"])
    assert (table.labels("key").tolist(), table.numbers("rt").tolist()) == (["left", "right"], [512, 640])


@pytest.mark.parametrize("separator", "\t |")
def test_a_point_among_whole_numbers_may_group_thousands(written, separator):
    def times(*cells):
        return dnf.read_table(written("".join(f"k{separator}{c}\n" for c in ("rt", *cells))), ["k", "rt"]).numbers("rt")

    with pytest.raises(dnf.DataError, match=r"line 3.*could be 1\.234 or 1234"):
        times("512", "1.234", "640")
    assert times("512", "1.234", "1.020").tolist() == [512, 1234, 1020]
    assert times("0.512", "1.234", "12").tolist() == [0.512, 1.234, 12]
    assert times("1.512", "1.234", "2").tolist() == [1.512, 1.234, 2]


def test_practice_long_cells_and_merged_cells(written, tmp_path):
    text = f"practice.thisN,trials.thisN,key,sound\n0,,left,\n,0,right,{'A' * 200_000}\n"
    trials = dnf.Trials(written(text), dnf.Choices("key", activation="choice"), 1, repeats=1)
    assert trials.prepare(side_model(), {}).left_out == {"no trial in them": [2]}
    with pytest.raises(dnf.DataError, match="stray ','"):
        dnf.read_table(written("key,rt,\nleft,0,512\n"), ["rt"])
    book = openpyxl.Workbook()
    for row in (["target", "condition"], ["beaker", "full"], ["candle"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "items.xlsx")
    assert dnf.read_table(tmp_path / "items.xlsx", ["target"]).labels("condition").tolist() == ["full", "full"]


def side_model():
    return chain(cue=dnf.ArrayInput(side := dnf.Categories("side", ["left", "right"]), [-1, 1]), choice=dnf.Pool(side))


@pytest.mark.parametrize("conditions", [{}, {"cue.amplitude": "contrast"}])
@pytest.mark.parametrize(
    ("name", "columns", "unit", "times", "lines"),
    [
        ("psychopy.csv", ("key_resp.keys", "key_resp.rt"), "s", [512, 2000, 640], [2, 6]),
        ("psychopy_lists.csv", ("key_resp.keys", "key_resp.rt"), "s", [512, 2000, 640], None),
        ("jspsych.csv", ("response", "rt"), "ms", [512, 640], [2, 3]),
        ("eprime16.txt", ("Stim.RESP", "Stim.RT"), "ms", [512, 2000, 640], None),
    ],
)
def test_instructions_are_counted_and_are_no_timeouts(faults, name, columns, unit, times, lines, conditions):
    deadline = {"s": 2, "ms": 2000}[unit]
    timed = dnf.ReactionTimes(
        *columns, activation="choice", threshold=0.4, unit=unit, deadline=deadline, ms_per_unit=99
    )
    data = dnf.Trials(faults / name, timed, conditions=conditions, repeats=1).prepare(side_model(), {})
    assert data.observed["rt"].tolist() == times and data.left_out.get("no trial in them") == lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("word,pron\nbut,b^t\n", [("but", "b^t", 0)]),
        ("Word,IPA,POS\nbut,bʌt,C\n", [("but", "bʌt", 0)]),
        ("word,PhonTranscr\nbut,b^t\n", [("but", "b^t", 0)]),
        ("word,pron\n-,dup\n-,-\n", [("dup", "dup", 0), ("-", "-", 0)]),
        ("label\ntable\n", [("label", "label", 0), ("table", "table", 0)]),
        ("spelling\ntable\n", [("spelling", "spelling", 0), ("table", "table", 0)]),
        ("Label\ntable\n", [("table", "table", 0)]),
        ("word\nbark\npark\n", [("bark", "bark", 0), ("park", "park", 0)]),
        ("bark 12,5\npark 6\n", [("bark", "bark", 12.5), ("park", "park", 6)]),
        ("bark 1,250,000\npark 1,250\n", [("bark", "bark", 1250000), ("park", "park", 1250)]),
        ("bark 1,250\npark 60\n", [("bark", "bark", 1250), ("park", "park", 60)]),
        ("bark, 12\npark,6\n", [("bark", "bark", 12), ("park", "park", 6)]),
        ('"","x"\n"1","bark"\n', [("bark", "bark", 0)]),
        ('"x"\n"1" "bark"\n', [("bark", "bark", 0)]),
        ("Word,FREQcount,CDcount,SUBTLWF,Lg10WF\nbark,280,150,5.5,2.4\n", [("bark", "bark", 5.5)]),
        ("Ortho,Phono,LogFreq\ndupe,dup,2\n", [("dupe", "dup", 100)]),
        ("Word,Log10Freq,Freq_N,bigram_freq\nbark,2,7.2,90\n", [("bark", "bark", 100)]),
        ("Spelling,Zipf\nbark,4\n", [("bark", "bark", 10)]),
    ],
)
def test_lexicons(written, text, expected):
    found = dnf.read_lexicon(written(text))
    assert list(zip(found.words, map("".join, found.forms), found.frequencies, strict=True)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bark 1,251\npark 60\n", "could be 1251 or 1.251"),
        ("word\nwork\nworm\n", "a word or a heading"),
        ("word,Aussprache\nbut,b^t\ndirt,d^rt\n", "'Aussprache' may hold pronunciations"),
    ],
)
def test_ambiguous_lexicons(written, text, cause):
    with pytest.raises(dnf.DataError, match=cause):
        dnf.read_lexicon(written(text))


def test_both_pronunciations_of_a_word_are_kept():
    two = dnf.Lexicon([("read", "R IY D"), ("read", "R EH D")], [100, 50])
    both = dnf.Lexicon({"read": "R AA D", "bed": "B EH D"}).add(two)
    assert sorted(zip(both.forms, both.frequencies, strict=True))[1:] == [
        (("R", "EH", "D"), 50),
        (("R", "IY", "D"), 100),
    ]
    assert both.add({"read": "R OW D"}).words == ("read", "bed")


def test_phonemes_of_two_characters_need_no_spaces():
    sounds = dnf.Phonology({symbol: [level] for level, symbol in enumerate(["-", "p", "e", "o", "t", "ʃ", "tʃ"])})
    model = dnf.trace(dnf.Lexicon({"pecho": "petʃo"}).merged(), "-petʃo-", phonology=sounds)
    assert model.lexicon.forms == (("p", "e", "tʃ", "o"),)
    np.testing.assert_array_equal(model.get("input"), model.set({"input": "- p e tʃ o -"}).get("input"))
    assert dnf.trace(["p e t ʃ o"], phonology=sounds).lexicon.forms == (tuple("petʃo"),)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("competitor_type", ["cohort", "rhyme"]),
        ("CohortPosition", ["right", "top"]),
        ("loc_distractor1", ["left", "top"]),
        ("competitor", ["cohort", "rhyme"]),
        ("rhyme_shown", ["yes", "no"]),
        ("foil", ["a.png", "b.png"]),
    ],
)
def test_a_column_about_competitors_holds_none(column, cells):
    table = {"target": ["beaker", "sun"], "Cohort_word": ["beetle", "null"], "rhyme2": ["None", "none"], column: cells}
    assert [item.words for item in read_items(as_table(table))] == [["beaker", "beetle"], ["sun", "none"]]


def test_a_column_that_may_be_either_is_refused():
    table = {"target": ["beaker", "sun"], "cohort_ecke": ["links", "links"]}
    with pytest.raises(dnf.DataError, match="may hold words, or describe them"):
        read_items(as_table(table))
    assert read_items(as_table(table | {"cohort_ecke": ["beetle", "sum"]}))[1].words == ["sun", "sum"]


def test_jtrace_files(faults):
    assert dnf.read_lexicon(faults / "dash_labels.jt").words == ("dup", "kid", "-")
    assert dnf.load(faults / "parameters.xml").lexicon.words == ("dup", "kid", "-")
    with pytest.raises(dnf.DataError, match="<iterate>, which is not run"):
        dnf.load(faults / "script_with_items.jt")
    assert set(dnf.read_jtrace(faults / "script_with_items.jt", with_input=False)) == {"lexicon"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_textgrid_with_exponents(written, encoding):
    text = """File type = "ooTextFile"\nObject class = "TextGrid"\nxmin = 0\nxmax = 1\ntiers? <exists>\nsize = 1
    item []:
    item [1]:\n class = "IntervalTier"\n name = "phones"\n xmin = 0\n xmax = 1\n intervals: size = 2
    intervals [1]:\n xmin = 0\n xmax = 6.25e-05\n text = ""
    intervals [2]:\n xmin = 6.25e-05\n xmax = 1\n text = "é ""2"" = 3"\n"""
    assert read_textgrid(written(text, encoding=encoding))[2]["phones"].values.tolist() == [[6.25e-05, 1, 'é "2" = 3']]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("misspelt_parameter.json", "'Tau' is unknown.*Did you mean 'tau'"),
        ("deep2.json", "nested|must be a number"),
        ("deep.dnf", "nested"),
        ("digits.json", "thousands of digits"),
        ("composer_file.dnf", "another program"),
    ],
)
def test_files_that_are_no_models(faults, name, cause):
    with pytest.raises(dnf.ModelError, match=cause):
        dnf.load(faults / name)


def test_values_that_cosivina_runs(written):
    def run(sigma, **clock):
        bump = {"size": [1, 3], "sigma": sigma, "amplitude": 1, "position": 1, "circular": 0}
        elements = [
            {"label": "s", "class": "GaussStimulus1D", "param": bump},
            {"label": "é", "class": "DynamicVariable", "param": {"size": [1, 3], "tau": -2}, "input": {"label": "s"}},
        ]
        text = json.dumps({"simulator": {"elements": elements, **clock}}, ensure_ascii=False)
        return dnf.simulate(dnf.load(written(text, "m.json", "cp1252")), 4, measure="é")["é"][0]

    np.testing.assert_allclose(run(-1), -2 * np.exp(-0.5 * np.arange(3) ** 2), rtol=1e-6)
    np.testing.assert_allclose(run("_Inf_"), -2)
    with pytest.raises(dnf.ModelError, match="Did you mean 'deltaT'"):
        run(1, deltat=0.5)

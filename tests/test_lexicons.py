import itertools

import numpy as np
import pandas as pd
import pytest

import dnfsim as dnf
from dnfsim.datasets.font import FONT, SEGMENTS

NAMESPACE = "xmlns='http://xml.netbeans.org/examples/targetNS'"
LEXEMES = (
    "<lexeme><phonology> Sip </phonology><frequency> 12.5</frequency></lexeme>\r"
    "<lexeme><phonology>sip</phonology></lexeme>"
)


def written(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def parameter(kind, name, *values):
    tag = kind + ("ParamRep" if len(values) > 1 else "Param")
    return f"<{tag}><name>{name}</name>{''.join(f'<{kind}Value> {v}</{kind}Value>' for v in values)}</{tag}>"


def test_published_tables_are_the_published_ones(shared):
    ours, theirs = dnf.trace_phonology(), dnf.read_phonology(shared / "reference/trace/phonemes.csv")
    assert (ours.symbols, ours.dimensions, ours.spread) == (theirs.symbols, theirs.dimensions, theirs.spread)
    assert np.array_equal(ours.features, theirs.features)
    font = pd.read_csv(shared / "reference/ia/font.csv", index_col=0)
    assert {letter: [int(s in own) for s in SEGMENTS] for letter, own in FONT.items()} == font.T.to_dict("list")
    assert np.array_equal(dnf.jets_and_sharks(), pd.read_csv(shared / "reference/ia/jets_sharks.csv"))


def test_the_standard_lexicons_load(shared):
    files = ["trace/lexicons/slex.jt", "trace/lexicons/biglex901.jt", "ia/WORD.LIS"]
    slex, biglex, letters = (dnf.read_lexicon(shared / "reference" / name) for name in files)
    assert (len(slex), len(biglex), len(letters)) == (213, 901, 1179)
    assert (max(slex.frequencies), min(letters.frequencies)) == (26162, -0.9262)


def test_embedded_lexicons():
    english, phonology = dnf.english_lexicon(), dnf.english_phonology()
    assert len(set(english.forms)) == len(english) == 20_001
    assert english.symbols() == set(phonology.symbols) and len(phonology.symbols) == 40
    assert english.form("Beaker") == ("B", "IY", "K", "ER") and english.index("two") == english.index("to")
    assert "crayfish" not in english and "crayfish" in dnf.english_lexicon(include=["crayfish"])
    assert min((a != b).any(1).sum() for a, b in itertools.combinations(phonology.features, 2)) >= 2
    assert dnf.trace_lexicon().symbols() == set(dnf.trace_phonology().symbols)
    assert dnf.trace_lexicon().form("sheep") == tuple("Sip")
    assert {len(word) for word in dnf.written_lexicon().words} == {4}


def test_adding_words():
    old = dnf.Lexicon({"to": "T UW", "read": "R EH D", "cat": "K AE T"}, [9, 5, 3], [("red", 1, 1)])
    new = old.add({"too": "t uw1", "read": "R IY D", "cat": "K AE T", "eye": "AY"}, {"too": 2, "cat": 7})
    assert (new.words, new.frequencies) == (("to", "read", "cat", "red", "eye"), (11, 4, 7, 1, 3))
    assert [new.form(word) for word in ("too", "red", "read")] == [("T", "UW"), ("R", "EH", "D"), ("R", "IY", "D")]
    assert old.add({"dog": "D AO G", "hog": "HH AO G"}).form("cat") == old.form("cat")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jt", f"<lexicon {NAMESPACE}><lexicon-name>two</lexicon-name>{LEXEMES}</lexicon>"),
        ("a.JT", f"<jt><script><action><set-parameters><parameters><lexicon>{LEXEMES}</lexicon>"
                 "</parameters></set-parameters></action></script></jt>"),
        ("a.txt", "Sip   12.5\n\nsip\n"),
        ("a.txt", "\ufeffSip\t12.5\t\r\nsip\t0\t\r\n"),
        ("a.csv", "Sip;12,5\nsip;\n"),
        ("a.csv", "word,length,SUBTLWF\nSip,3,12.5\nsip,3,0\n"),
        ("a.csv", "word,frequency\nSip,12.5\nsip,NA\n"),
        ("a.csv", "My words\n\n Freq ;PHONOLOGY;note\n12,5;Sip;a ship\n;;\n0;sip;\n"),
    ],
)  # fmt: skip
def test_a_lexicon_is_the_same_however_it_was_saved(tmp_path, name, text):
    assert dnf.read_lexicon(written(tmp_path, name, text)) == dnf.Lexicon(["Sip", "sip"], [12.5, 0])


def test_a_list_may_hold_words_that_look_like_headings_or_missing_values(tmp_path):
    words = ["able", "word", "null", "none", "count"]
    assert dnf.read_lexicon(written(tmp_path, "a.txt", "\n".join(words))).words == tuple(words)


def test_a_phonologys_dimensions_are_matched_in_any_case_and_none_may_be_missing(tmp_path):
    text = "phoneme;dimension;v0;v1\ns;POW;0,5;1\nS;pow;1;\n"
    assert dnf.read_phonology(written(tmp_path, "a.csv", text)).features.tolist() == [[[0.5, 1]], [[1, 0]]]
    with pytest.raises(dnf.DataError, match="'s' has no row for 'POV'"):
        dnf.read_phonology(written(tmp_path, "a.csv", text.replace("pow", "pov")))


def test_jtrace_parameters_and_phonology(tmp_path):
    phonemes = "".join(
        f"<phoneme><symbol>{symbol}</symbol><features>{' '.join(map(str, np.eye(63)[i]))}</features>"
        f"<durationScalar>{i + 1} 9 9 9 9 9 9</durationScalar>"
        f"<allophonicRelations>{related}</allophonicRelations></phoneme>"
        for i, (symbol, related) in enumerate([("S", "false false true false"), ("s", ""), ("p", ""), ("i", "")])
    )
    settings = [
        parameter("String", "modelInput", "?ip"),
        parameter("String", "continuumSpec", "sS3"),
        parameter("Decimal", "ALPHA.WP", 0.01),
        parameter("Int", "deltaSlices", 4),
        parameter("Int", "FETSPREAD", 6, 6, 5, 7, 6, 4, 8),
        parameter("String", "comment", "null"),
        f"<lexicon>{LEXEMES}</lexicon><phonology><phonemes>{phonemes}</phonemes></phonology>",
    ]
    model = dnf.load(written(tmp_path, "a.jt", f"<parameters {NAMESPACE}>{''.join(settings)}</parameters>"))
    assert (model.symbols, model.durations, model.allophones) == (tuple("ipsS"), (4, 3, 2, 1), ((3, 2),))
    assert (model.get("alpha_wp"), model.delta_input, model.hearing.spread[-1]) == (0.01, 4, 8)
    assert model.get("features")[3, 0, 0] == 1 and model.get("input")[0, :4].tolist() == [0, 0, 0.5, 0.5]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jt", '<!DOCTYPE l [<!ENTITY e "bark">]><lexicon><phonology>&e;</phonology></lexicon>', "entities"),
        ("a.jt", f"<lexicon>{LEXEMES}", "not well-formed"),
        ("a.jt", "<lexicon/>", "lexicon is empty"),
        ("a.jt", "<html/>", "not a jTRACE"),
        ("a.jt", "<parameters/>", "holds no lexicon"),
        ("a.jt", "<lexicon><lexeme/></lexicon>", "Lexeme 1 has no phonology"),
        ("a.jt", f"<lexicon>{LEXEMES.replace('12.5', 'often')}</lexicon>", "frequency of 'Sip' is 'often'"),
        ("a.jt", f"<parameters>{parameter('Decimal', 'alpha.pv', 1)}</parameters>", "no parameter 'alpha.pv'"),
        ("a.jt", f"<parameters>{parameter('Decimal', 'spreadScale', 1, 2)}</parameters>", "spreadScale"),
        ("a.csv", "word,age\ncat,4\n", "numbers in 'age'"),
        ("a.txt", "\n", "is empty"),
        ("a.txt", "bark often\n", "'often' is not a number"),
        ("a.txt", "bark 1\npark 2 3\n", "line 2"),
        ("a.csv", "word,pronunciation\ncat,\n", "'cat' has no phonemes"),
    ],
)  # fmt: skip
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, text, message):
    with pytest.raises(dnf.DataError, match=f"{name}.*{message}"):
        dnf.read_lexicon(written(tmp_path, name, text))

import numpy as np
import openpyxl
import pandas as pd
import pytest

import dnfsim as dnf

CLEAN = "talker,vowel,F1\n007,é,1240.5\n7,NA,\nS,s,-0.25\n"


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    table = dnf.read_table(path, ["talker", "vowel"])
    return table.labels("talker").tolist(), table.labels("vowel").tolist(), table.numbers("F1")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1240", "1.240"),
        CLEAN.replace("1240.5", '"1,240.5"').replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("talker,vowel,F1", " Talker , VOWEL,f1 ").replace(",é,", ", e\u0301 ,"),
        "F1 by talker and vowel (2020)\n\n" + CLEAN.replace("\n7", "\n,,\n\n7") + "\n\n",
        CLEAN.replace("NA,", "NA,NA").replace("\n", ",,\n"),
        CLEAN.replace("S,s", "talker,vowel,F1\nS,s"),
        "talker  vowel F1\n  007 é  1240.5\n7 NA  NaN\nS   s -2.5e-1",
        '"talker" "vowel" "F1"\n"1" "007" "é" 1240.5\n"2" "7" "NA" NA\n"3" "S" "s" -.25\n',
        '"","talker","vowel","F1"\n"1","007","é",1240.5\n"2","7","NA",NA\n"3","S","s",-.25\n',
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    talkers, vowels, values = read(tmp_path, text)
    assert (talkers, vowels) == (["007", "7", "S"], ["é", "NA", "s"])
    np.testing.assert_array_equal(values, [1240.5, np.nan, -0.25])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("talker,vowel,F1\n", "no rows"),
        (CLEAN.replace("vowel", "vowl"), "no column 'vowel'. Did you mean 'vowl'"),
        (CLEAN.replace("1240.5", "12o4"), "line 2, column 'F1': '12o4' is not a number"),
        (CLEAN.replace("1240.5", "1e999"), "'1e999' is not a number"),
        (CLEAN.replace("1240.5", "1240,5"), "line 2 has 4 cells"),
        (CLEAN.replace("1240.5", '"1240,5"'), "line 2.*another decimal mark"),
        ("talker;vowel;F1\na;b;1,234\n", "line 2.*could be 1234 or 1.234"),
        ("talker;vowel;F1\na;b;1.234\na;b;980\n", "line 2.*could be 1.234 or 1234"),
        (CLEAN.replace("S,s,", "S,,"), "line 4, column 'vowel' is empty"),
        (CLEAN + "S,s", "line 5 has 2 cells"),
        ("talker,vowel,F1,F1\na,b,1,2\n", "2 columns called 'F1'"),
        ('talker,vowel,F1,note\na,b,1,5"\nc,d,2,x\n', "quotation mark"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, text, message):
    with pytest.raises(dnf.DataError, match=message):
        read(tmp_path, text)


def test_what_is_no_text_is_refused(tmp_path):
    with pytest.raises(dnf.DataError, match="not text"):
        read(tmp_path, "\xd0\xcf\x11\xe0\0\0talker", "cp1252")


def test_another_column_can_settle_the_decimal_mark(tmp_path):
    assert read(tmp_path, "talker;vowel;F1;f0\na;b;1,234;0,5\n")[2] == [1.234]


def test_a_typo_does_not_quietly_remove_a_cue(tmp_path):
    (tmp_path / "t.csv").write_text(",t,v,F1,note\n1,a,x,300,ok\n2,a,y,4oo,ok\n3,b,x,500,2\n")
    table = dnf.read_table(tmp_path / "t.csv", ["t", "v"])
    assert table.numeric_columns() == ["F1"]
    with pytest.raises(dnf.DataError, match="'4oo' is not a number"):
        dnf.Tokens.from_table(table, category="v", talker="t")


def test_rows_are_found_as_typed_or_with_the_zeros_that_a_spreadsheet_adds(tmp_path):
    (tmp_path / "t.csv").write_text("id;rep\n007;1,0\n7;2,0\n")
    table = dnf.read_table(tmp_path / "t.csv", ["id"])
    assert table.rows_with("id", "7").tolist() == table.rows_with("rep", "2").tolist() == [False, True]


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "table.XLSX")
    return tmp_path / "table.XLSX", book


def test_a_workbook_reads_like_the_clean_file(tmp_path):
    rows = [["F1 by\ntalker"], [], [None, " Talker", "VOWEL", "f1"], [None, 7, "é", 1.234], [], [None, 7.0, "NA", "NA"]]
    path, book = workbook(tmp_path, notes=[["talker means speaker"]], data=[*rows, [None, "S", 's "x"', -1e-20]])
    book["data"]["B4"].number_format = "000"
    book.save(path)
    table = dnf.read_table(path, ["talker", "vowel"])
    assert (table.labels("talker").tolist(), table.labels("vowel").tolist()) == (
        ["007", "7", "S"],
        ["é", "NA", 's "x"'],
    )
    np.testing.assert_array_equal(table.numbers("F1"), [1.234, np.nan, -1e-20])
    assert table.lines.tolist() == [4, 6, 7]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"one": [["a"], [1]], "two": [["A"], [2]]}, "sheets 'one', 'two'"),
        ({"one": [["a", "b"], [1, "=A2+1"]]}, "one!B2 has never been worked out"),
        ({"one": [["a"], ["1,234"]]}, "could be 1234 or 1.234"),
        ({}, "is empty"),
    ],
)
def test_a_workbook_that_cannot_be_read_says_why(tmp_path, sheets, message):
    with pytest.raises(dnf.DataError, match=message):
        dnf.read_table(workbook(tmp_path, **sheets)[0], ["a"]).numbers("a")


def test_a_word_list_in_a_workbook_and_a_damaged_one(tmp_path):
    path, _ = workbook(tmp_path, words=[["B IY", 3], ["S UW"]])
    assert dnf.read_lexicon(path).forms == (("B", "IY"), ("S", "UW"))
    assert dnf.read_lexicon(workbook(tmp_path, words=[["B IY"], ["S UW"]])[0]).forms == (("B", "IY"), ("S", "UW"))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(dnf.DataError, match="damaged"):
        dnf.read_lexicon(path)


def test_tokens_come_from_the_sheet_that_has_their_cues(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"talker": ["a"], "vowel": ["i"], "order": [1]}).to_excel(book, sheet_name="design", index=False)
        pd.DataFrame({"talker": ["a"], "vowel": ["i"], "F1": [270]}).to_excel(book, sheet_name="data", index=False)
    tokens = dnf.Tokens.from_table(tmp_path / "t.xlsx", category="vowel", talker="talker", cues="F1")
    assert tokens.values.tolist() == [[270]]

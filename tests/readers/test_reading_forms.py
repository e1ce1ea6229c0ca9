"""One survey, saved in the ways that people save it."""

import gzip
import logging

import numpy as np
import pandas as pd
import pytest

from gpfp.core.errors import InputError
from gpfp.readers import delimited, read_survey

NAN = np.nan
PLAIN = "x,y,a,b\n0.5,1.25,-44,\n1002.5,7,-56.5,-80\n3,4,,-71\n"
XY = [[0.5, 1.25], [1002.5, 7], [3, 4]]
RSS = [[-44, NAN], [-56.5, -80], [NAN, -71]]
ROWS = PLAIN.split("\n", 1)[1]


@pytest.fixture
def read(tmp_path):
    def read(content, name="survey.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_survey(tmp_path / name, **options)

    return read


def assert_is_the_survey(survey):
    assert survey.aps == ("a", "b")
    np.testing.assert_array_equal(survey.xy, XY)
    np.testing.assert_array_equal(survey.dense(), RSS)


FORMS = {
    "plain": PLAIN,
    "gzip": gzip.compress(PLAIN.encode()),
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": PLAIN.encode("utf-16-le"),
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "thousands points": PLAIN.replace(",", ";").replace(".", ",").replace("1002", "1.002"),
    "quoted decimal commas": 'x,y,a,b\n"0,5","1,25",-44,\n"1002,5",7,"-56,5",-80\n3,4,,-71\n',
    "thousands commas": PLAIN.replace("1002.5", '"1,002.5"'),
    "bars": PLAIN.replace(",", "|"),
    "single spaces": PLAIN.replace(",", " "),
    "aligned": "   x     y     a    b\n 0.5  1.25   -44   NA\n1002.5   7 -56.5  -80\n   3     4    NA  -71\n",
    "comma and space": PLAIN.replace(",", ", "),
    "comma and tab": PLAIN.replace(",", ",\t"),
    "comment header": "# X, Y, a, b\n0.5 1.25 -44 nan\n1002.5 7 -56.5 -80\n3 4 nan -71\n",
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.splitlines()),
    "title": "Relevé, 2e étage,,\n,,,\n".encode("cp1252") + PLAIN.encode(),
    "export details": "Floor,-1\nDevice,Pixel 7\nRows,3\n\n" + PLAIN,
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "group names": "Position,,Signal,\n" + PLAIN,
    "units": "x,y,a,b\nm,m,dBm,dBm\n" + ROWS,
    "padding": PLAIN.replace("\n3", "\n,,,\n\n  \n3") + ",,,\n,,,\n",
    "repeated header": PLAIN.replace("\n3", "\nx,y,a,b\n3"),
    "comments": PLAIN.replace("\n3", '\n# a 5" step, then, the, hall\n3'),
    "totals": PLAIN + "Total,12.25,-100.5,-151\n",
    "fence": f"```csv\n{PLAIN}```\n",
    "trailing separators": "x,y,a,b\n" + ROWS.replace("\n", ",\n"),
    "ragged": PLAIN.replace("-44,", "-44"),
    "typeset minus": PLAIN.replace("-", "−"),
    "units in cells": PLAIN.replace("-44", "-44 dBm"),
    "words for nothing": PLAIN.replace("-44,", "-44,n/a").replace(",,", ",-,"),
    "pandas index": ",x,y,a,b\n" + "".join(f"{number},{row}\n" for number, row in enumerate(ROWS.splitlines())),
    "long names": "Ground Truth X [m],posY,a,b\n" + ROWS,
    "centimetres": "x_cm,y_cm,a,b\n50,125,-44,\n100250,700,-56.5,-80\n300,400,,-71\n",
    "notes": 'x,y,a,b,note\n0.5,1.25,-44,,"by the\n\ndoor"\n1002.5,7,-56.5,-80,5" off\n3,4,,-71,\n',
    "long": "x,y,AP,RSSI\n0.5,1.25,a,-44\n1002.5,7,b,-80\n1002.5,7,a,-56.5\n3,4,b,-71\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_survey(read, form):
    assert_is_the_survey(read(FORMS[form]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y,a\n", "no rows"),
        (PLAIN.replace("-80", "-8o"), r"line 3, column b: '-8o' is not a number"),
        ("title\n\n" + PLAIN.replace("\n3,", "\n\nthree,"), r"line 7, column x: 'three'"),
        ('x,y,a,note\n1,2,-50,"two\nlines"\n1,2,-5o,\n', "line 4, column a"),
        ("room,a,b\nhall,-50,-60\n", "no coordinate columns among room, a, b; give the positions in a second file"),
        ("-44,-100,0.5,1.25\n-56,-80,2,7\n", "no header row.*x_column= and y_column="),
        ("x,y,a,b\n1,2,44,60\n2,3,51,\n", "every reading is positive.*rss_unit=.negated"),
        ("pos_x,true_x,y,a\n1,1,2,-50\n", "pos_x, true_x.*x_column="),
        ('x,y,a\n"1,234",2,-50\n', "decimal or a thousands mark.*decimal="),
        (PLAIN + "5,6,-50,-60,-70\n", "line 5: 5 cells where the table has 4"),
        (PLAIN + "5,6,-5", "line 5.*cut off"),
        (PLAIN + '5,6,"-50,\n7,8,-50,-60\n', "line 5: a quotation mark is never closed"),
        (PLAIN + "5e20,6,-50,\n", "line 5.*beyond the limit"),
        ("x,y,a,a\n1,2,-50,-60\n", "two columns are named a"),
        ("x,y,a,\n1,2,-50,-60\n", "column 4 seems to hold readings but has no name"),
        ("x,y,mac1,rssi1\n1,2,02:00:00:00:00:01,-50\n", "is a BSSID among readings"),
        ("x,y,who,rssi\n1,2,p,-50\n1,2,q,-60\n", "bssid_column= and rss_column="),
        (gzip.compress(PLAIN.encode() * 50)[:-20], "cut-off compressed"),
        (b"PK\x03\x04 not a workbook", "cannot be read as a workbook"),
        ("<?xml version='1.0'?>", "not a table"),
    ],
    ids=range(21),
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_options_that_refusals_name_settle_them(read):
    assert_is_the_survey(read(PLAIN.replace("-", ""), rss_unit="negated"))
    assert_is_the_survey(read(PLAIN.replace("x,y", "across,up"), x_column="Across", y_column=2))
    assert read('x,y,a\n"1,234",2,-50\n', decimal=",").xy[0, 0] == 1.234
    assert read('x,y,a\n"1,234",2,-50\n', decimal=".").xy[0, 0] == 1234
    bare = read("-44,-100,0.5,1.25\n-56,-80,2,7\n", x_column=-2, y_column="4")
    assert bare.aps == ("ap_0001", "ap_0002")
    np.testing.assert_array_equal(bare.xy, [[0.5, 1.25], [2, 7]])
    np.testing.assert_array_equal(bare.dense(), [[-44, NAN], [-56, -80]])


@pytest.mark.parametrize(
    "options", [{"scale": -1}, {"missing": "x"}, {"colour": 1}, {"encoding": "hex"}, {"x_column": 9}]
)
def test_bad_options_are_refused(read, options):
    with pytest.raises(InputError, match=next(iter(options))):
        read(PLAIN, **options)


@pytest.mark.parametrize(("names", "encoding"), [("Büro,Küche", "cp1252"), ("кухня,офис", "cp1251"), ("é,大", "utf-8")])
def test_names_survive_their_encoding(read, names, encoding):
    assert read(f"x,y,{names}\n{ROWS * 20}".encode(encoding)).aps == tuple(names.split(","))


def test_a_workbook_is_searched_for_the_survey(tmp_path):
    table, path = pd.DataFrame(np.hstack([XY, RSS]), columns=list("xyab")), tmp_path / "book.xlsx"

    def save(**sheets):
        with pd.ExcelWriter(path, engine="openpyxl") as book:
            for name, sheet in sheets.items():
                sheet.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)

    save(notes=pd.DataFrame({"About": ["Taken on Monday"]}), data=table)
    assert_is_the_survey(read_survey(path))
    save(ground=table, first=table.astype(object).replace(-80, "-8o"))
    with pytest.raises(InputError, match=r"ground, first.*sheet="):
        read_survey(path)
    assert_is_the_survey(read_survey(path, sheet="ground"))
    with pytest.raises(InputError, match="row 5, column b"):
        read_survey(path, sheet="first")


@pytest.mark.parametrize("form", ["plain", "long", "notes"])
def test_a_file_reads_the_same_in_parts(read, monkeypatch, form):
    header, rows = FORMS[form].split("\n", 1)
    content = header + "\n" + rows * 30
    whole = read(content)
    monkeypatch.setattr(delimited, "PART_CHARACTERS", 101)
    pd.testing.assert_frame_equal(read(content).to_frame(), whole.to_frame())
    with pytest.raises(InputError, match=f"line {content.count(chr(10)) + 1}, column x"):
        read(content + rows.replace("0.5", "0.5.", 1))


def test_limits_are_stated(read, monkeypatch):
    with pytest.raises(InputError, match="4,000,000 characters in one line"):
        read(gzip.compress(b"1" * 5_000_000, 1))
    monkeypatch.setattr("gpfp.readers.wide.MAX_SCANS", 2)
    with pytest.raises(InputError, match="more than 2 scans"):
        read(PLAIN)


def test_the_reading_is_told_in_two_lines(read, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("gpfp"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("gpfp"), "propagate", False)
    with caplog.at_level(logging.INFO, "gpfp"):
        survey = read("x;y;heading;a\n1,5;2;-90;100\n;2;-80;-50\n3;4;-70;-60\n")
    summary, cautions = caplog.messages
    assert "(semicolons, decimal commas): 2 scans of 1 AP; x, y taken as metres; not heard is 100" in summary
    assert cautions == "Ignored columns: heading. Dropped 1 scan with no x, first on line 3."
    assert " ".join(survey.notes) == f"{summary} {cautions}"

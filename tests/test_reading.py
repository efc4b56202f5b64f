import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from invsobol import limits
from invsobol.study.reading import match_columns, read_batches, read_header, read_runs, read_table, sources

CLEAN = "porosity,grain size,band_1,band_2\n0.5,1200.25,-3.5,1e-3\n1.5,2.5,4.0,0.25\n3.0,4.5,5.0,6.0\n"
TABLE = pd.read_csv(io.StringIO(CLEAN))
EXPECTED = ["porosity", "grain size", "band_*"]
HEADER, BODY = CLEAN.split("\n", 1)
QUOTED = CLEAN.replace("grain size", '"grain size"')
SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal comma": CLEAN.replace(",", "\t").replace(".", ","),
    "blanks": QUOTED.replace(",", " "),
    "aligned": "  " + QUOTED.replace(",", "  \t ").replace("\n", " \n   "),
    "blanks and decimal comma": QUOTED.replace(",", " ").replace(".", ","),
    "numpy header": "# " + QUOTED.replace(",", " "),
    "quoted": TABLE.to_csv(index=False, quoting=1),
    "quoted after spaces": TABLE.to_csv(index=False, quoting=1).replace(",", ", "),
    "quoted decimal comma": TABLE.to_csv(index=False, decimal=","),
    "spaces": CLEAN.replace(",", " , "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n,\n"),
    "title": "Runs of 3 May, second batch\n\n" + CLEAN,
    "padded title": "Runs,,,\nExported by,lab,,\n,,,\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator ends each run": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "separator ends the header": HEADER + ",\n" + BODY,
    "typographic minus": CLEAN.replace("-3.5", "\N{MINUS SIGN}3.5"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "runs.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_SIZE", 200)


@pytest.mark.parametrize("expected", [EXPECTED, ()])
@pytest.mark.parametrize("form", SAVED_AS)
def test_each_form_gives_the_clean_table(saved, form, expected):
    assert_frame_equal(read_table(saved(SAVED_AS[form]), expected), TABLE)


def test_blanks_after_commas_are_not_the_separator(saved):
    assert read_header(saved("name, incidence, azimuth\na, 0, 180\nb, 0, 120\n")) == ["name", "incidence", "azimuth"]


def test_columns_get_the_expected_spelling(saved):
    path = saved("inputs,inputs,outputs,outputs\n POROSITY ,Grain  Size,Band_1,band_2\n" + BODY)
    assert_frame_equal(read_table(path, EXPECTED), TABLE)


def test_letter_case_counts_where_it_tells_columns_apart(saved):
    assert read_header(saved("R,r,t_1,T_1\n1,2,3,4\n"), ["r", "t_*"]) == ["R", "r", "t_1", "T_1"]
    assert match_columns(["r", "t_*"], ["R", "r", "t_1", "T_1"]) == ["r", "t_1"]


def test_patterns_take_brackets_as_text_and_must_match():
    assert match_columns(["flux [W]*", "a"], ["A", "Flux [W] 1", "flux W"]) == ["Flux [W] 1", "A"]
    with pytest.raises(ValueError, match="Did you mean 'porosity'"):
        match_columns(["porosty"], TABLE.columns.tolist())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2.5", "failed"), "row 3, column 'grain size': 'failed' is not a number"),
        ("Title\n\n" + CLEAN.replace("\n1.5", "\n\n \n#DIV/0!"), "row 7, column 'porosity': '#DIV/0!'"),
        (HEADER + "\n%,mm,W,W\n" + BODY, "row 2, column 'porosity'"),
        (CLEAN.replace("1200.25", '"1,200.25"'), "row 2, column 'grain size'.*thousands"),
        (SAVED_AS["decimal comma"].replace("1200,25", "1.200"), "row 2, column 'grain size'.*decimal comma"),
        ("porosity\tband_1\n1,200\t3\n2,500\t4\n", "row 2, column 'porosity'.*decimal point"),
        ("porosity,band_1\n12%,3\n15%,4\n", "row 2, column 'porosity'.*units"),
        (CLEAN.replace("2.5", "2,5"), r"row 3 has 5 cells, but the header \(row 1\) has 4"),
        (CLEAN.replace("band_2", "band_1"), "several columns are named 'band_1'"),
        ('band_1,note\n1,a\n2,b\n3,c\n4,"big\n5,d\n', "row 5 opens a quote"),
        ("porosity,band_1\n(1.5),3\n2.5-,4\n", r"row 2, column 'porosity': '\(1.5\)' is not a plain"),
        ("band_1,porosity\n" + "".join(f"1,{i}.5 mm\n" for i in range(30)), "row 2, column 'porosity'.*units"),
        (BODY, "row 1 holds only numbers"),
        (HEADER, "no rows below the header"),
        ("", "the file is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        ((CLEAN + BODY * 500 + "é").encode("latin-1"), "not UTF-8"),
        (b"PAR1 cut short", "can't be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(ValueError, match=rf"runs\.csv: .*{message}"):
        read_table(saved(content), EXPECTED)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"gone\.csv: can't be read: No such file"):
        read_header(tmp_path / "gone.csv")


@pytest.mark.parametrize("expected", [["y"], ()])
def test_a_word_in_most_rows_does_not_make_numbers_text(saved, expected):
    with pytest.raises(ValueError, match="row 2, column 'y'"):
        read_table(saved("x,y\n" + "1,failed\n" * 20 + "1,0.5\n2,0.7\n"), expected)


def test_column_types(saved):
    path = saved("id,pixel,note,rock,wet,y\n007,1,3,None,TRUE,\n008,2,redo,basalt ,false,n/a\n009,3,4,NA,True,2\n")
    table = read_table(path, ["rock", "wet", "y"])
    assert table.drop(columns="y").to_dict("list") == {
        "id": ["007", "008", "009"],
        "pixel": [1, 2, 3],
        "note": ["3", "redo", "4"],
        "rock": ["None", "basalt", "NA"],
        "wet": [True, False, True],
    }
    assert table["pixel"].dtype == np.int64
    np.testing.assert_array_equal(table["y"], [np.nan, np.nan, 2])


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_come_back_exactly_in_batches(tmp_path, small_blocks, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(90, 3)) * 10.0 ** rng.integers(-9, 9, 3), columns=["y1", "y2", "y3"])
    table = table.mask(rng.random(table.shape) < 0.2)
    table.insert(0, "label", [*map(str, range(80)), *rng.choice(["a;b", 'two\nlines, "quoted"', "é"], 10)])
    path = tmp_path / "observed"
    if seed:
        table.to_csv(path, index=False, sep=",;\t"[seed % 3], decimal=".,"[seed % 3 > 0])
    else:
        table.to_parquet(path)
    batches = list(read_batches(path, ["y*"], rows=40))
    assert [len(batch) for batch in batches] == [40, 40, 10]
    assert_frame_equal(pd.concat(batches), table, check_exact=True)


def test_rows_keep_their_numbers_across_blocks(saved, small_blocks):
    text = "Title\nx,y\n" + "1.5,2.5\n\n" * 300
    assert read_table(saved(text), numbered=True).index.tolist() == list(range(3, 603, 2))
    with pytest.raises(ValueError, match="row 603, column 'y'"):
        read_table(saved(text + "1,oops\n"))


def test_parquet_numbers_stored_as_text_are_checked(tmp_path):
    pd.DataFrame({"y": ["1.5", "oops", "2"]}, index=[5, 3, 9]).to_parquet(tmp_path / "runs.parquet")
    assert read_header(tmp_path / "runs.parquet") == ["y"]
    with pytest.raises(ValueError, match="row 2, column 'y': 'oops'"):
        read_table(tmp_path / "runs.parquet", ["y"])


def test_long_table_is_refused_before_it_is_parsed(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RUNS", 50)
    assert len(read_table(saved("x,y\n" + "1,2\n\n" * 50))) == 50
    with pytest.raises(ValueError, match="more than 50 rows"):
        read_table(saved("x,y\n1,oops\n" + "1,2\n" * 100))


def test_wide_table_is_refused(saved):
    names = [f"y{i}" for i in range(limits.MAX_MEASUREMENTS + 1)]
    with pytest.raises(ValueError, match="measurements are past the limit"):
        read_runs(saved(",".join(["x", *names]) + "\n" + "1," * len(names) + "1\n"), ["x"], ["y*"])


def test_row_of_totals_is_not_a_run(saved):
    table = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["x", "y"])
    table.loc["Total"] = table.sum().round(2)
    with pytest.raises(ValueError, match="row 302 holds the totals"):
        read_runs(saved(table.to_csv()), ["x"], ["y"])


def test_runs_name_their_gaps_or_drop_them(saved):
    table = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=["x", "y1", "y2"])
    table.loc[[4, 9], "y2"] = [np.nan, np.inf]
    path = saved("Title\n" + table.to_csv(index=False))
    with pytest.raises(ValueError, match=r"runs\.csv: row 7, column 'y2'.*2 of 300 runs \(rows 7, 12\)"):
        read_runs(path, ["x"], ["*"])
    with pytest.warns(UserWarning):
        runs = read_runs(path, ["x"], ["*"], drop_failed=True)
    np.testing.assert_array_equal(runs.y, table.drop([4, 9])[["y1", "y2"]])


def test_an_empty_column_is_left_out_unless_it_is_named(tmp_path):
    path = tmp_path / "runs.csv"
    TABLE.assign(band_3=np.nan).to_csv(path, index=False)
    with pytest.warns(UserWarning, match="left out: 'band_3'"):
        assert list(read_runs(path, ["porosity"], ["band_*"]).y) == ["band_1", "band_2"]
    with pytest.raises(ValueError, match="no values in column 'band_3'"):
        read_runs(path, ["porosity"], ["band_1", "band_3"])

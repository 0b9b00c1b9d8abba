import bz2
import gzip
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import DataWarning, InputError
from pygrf_targeting.data import Experiment, load_dataset, read_data

pytestmark = pytest.mark.filterwarnings("error::pygrf_targeting.core.errors.TargetingWarning")
nan = np.nan

CLEAN = "id,arm,income,age\n007,None,1234.5,31\n008,São Paulo,0.25,\n010,None,-20000,45\n"
TABLE = pd.DataFrame(
    {
        "id": ["007", "008", "010"],
        "arm": ["None", "São Paulo", "None"],
        "income": [1234.5, 0.25, -20000],
        "age": [31, nan, 45],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_data(path, **options)

    return write_and_read


@pytest.fixture
def read_column(read):
    def one_column(cells, delimiter="\t", name="x", **options):
        lines = [f"row{delimiter}{name}", *(f'{row}{delimiter}"{cell}"' for row, cell in enumerate(cells))]
        return read("\n".join(lines), **options)[name]

    return one_column


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": re.sub(r"(None)", r' "\1"', CLEAN),
    "title": "Pilot study; wave 1\n\nExported,2024-01-31\n" + CLEAN,
    "padded title": "Pilot study,,,\nSite,Lima,draft,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "margin": re.sub(r"(?m)^(.+)$", r",\1,,", CLEAN),
    "closing commas": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "header again": CLEAN.replace("\n010", f"\n{HEADER}\n010"),
    "protected zeros": re.sub(r"(?m)^(\d+)", r'="\1"', CLEAN),
    **{f"missing as {m}": CLEAN.replace("25,", f"25,{m}") for m in (".", ".a", "NA", "n/a", "NULL", "#N/A")},
}


@pytest.mark.parametrize("form", SAVED)
def test_text_files_as_people_save_them(read, form):
    assert_frame_equal(read(SAVED[form]), TABLE)


@pytest.mark.parametrize(
    "footer", ["Total,,-18765.25,76", "Average,,-6255.08,38", ",,,\nSource: survey,,,", "\nSource: survey"]
)
def test_totals_and_notes_are_skipped_aloud(read, footer):
    with pytest.warns(DataWarning, match="skipped"):
        assert_frame_equal(read(CLEAN + footer), TABLE)


def test_a_last_person_of_whom_nothing_is_known_stays(read):
    assert len(read(CLEAN + "011,,,\n")) == 4
    assert len(read("name,age\nAna Diaz,3\nBo Li,4\nCy Roe,\n")) == 3


@pytest.mark.parametrize(
    "content", [",x,y\na,u,v\nb,w,z", '"x","y"\n"1",u,v\n"2",w,z', "x\ty\n1\tu\tv\n2\tw\tz"]
)
def test_row_names_shift_no_column(read, content):
    assert read(content).drop(columns="Unnamed: 0").to_dict("list") == {"x": ["u", "w"], "y": ["v", "z"]}


def test_one_column_and_numbers_for_names(read):
    assert read("age\n3\n\n4\n").to_dict("list") == {"age": [3, 4]}
    assert list(read("town,2019,2020\nLima,1,NA\n")) == ["town", "2019", "2020"]
    assert list(read("0,1\n5,6\n", header_row=1)) == ["0", "1"]


@pytest.mark.parametrize(("name", "pack"), [("a.csv.gz", gzip), ("A.CSV.BZ2", bz2), ("a.v2.xz", lzma)])
def test_compressed_text(read, name, pack):
    assert_frame_equal(read(pack.compress(CLEAN.encode()), name), TABLE)


def test_a_zip_with_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.writestr("__MACOSX/._a.csv", "?")
    assert_frame_equal(read_data(tmp_path / "a.zip"), TABLE)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(read, encoding):
    with pytest.raises(InputError, match=f"`encoding`.*{encoding}"):
        read(CLEAN.encode(encoding))
    assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding), TABLE)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["0,125", "2,000"], [0.125, 2]),
        (["1 234,5", "2\u00a0000"], [1234.5, 2000]),
        (["1'234.5", "\u22123"], [1234.5, -3]),
        (["12,34,567", "2,000"], [1234567, 2000]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["1.234", "2.000"], [1.234, 2]),
        (["$1,200.50", "($3.00)", "-$4"], [1200.5, -3, -4]),
        (["1,50 €", "2 €"], [1.5, 2]),
        (["7.3%", "100%"], [0.073, 1]),
        (["1e-3", "+2", ".5", "0.30000000000000004"], [0.001, 2, 0.5, 0.1 + 0.2]),
    ],
)
def test_numbers_in_local_dress(read_column, cells, expected):
    assert read_column(cells).tolist() == expected


def test_floats_come_back_bit_for_bit(read_column):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=500) * 10.0 ** rng.integers(-20, 20, 500)).tolist()
    assert read_column(map(repr, values)).tolist() == values
    assert read_column([repr(value).replace(".", ",") for value in values], ";").tolist() == values


@pytest.mark.parametrize(
    ("delimiter", "cell", "point", "comma"), [(";", "1.234", 1.234, 1234), (",", "1,234", 1234, 1.234)]
)
def test_a_doubtful_mark_is_asked_about(read_column, delimiter, cell, point, comma):
    with pytest.raises(InputError, match=f"'x', '{cell}'.*`decimal`"):
        read_column([cell, "5"], delimiter)
    assert read_column([cell, "5"], delimiter, decimal=".")[0] == point
    assert read_column([cell, "5"], delimiter, decimal=",")[0] == comma


def test_other_columns_settle_a_doubtful_mark(read):
    assert read("a;b\n1.234;0,5\n")["a"][0] == 1234
    assert read("a;b\n1.234;0.5\n")["a"][0] == 1.234


def test_ids_and_lists_of_answers_settle_no_mark(read):
    assert read("person_id;gpa\n3.12;2,500\n")["gpa"][0] == 2.5
    content = 'reasons,gpa\n"1,3",3.125\n'
    with pytest.raises(InputError, match="`decimal`"):
        read(content)
    assert read(content, decimal=".")["gpa"][0] == 3.125


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("x", ["007", "7", "70"]),
        ("x", ["9007199254740993", "9007199254740992", ""]),
        ("x", ["123456789012345678901234", "123456789012345678901235"]),
        ("x", ["1.1", "1.10", "2"]),
        ("x", ["1234567890.123456781", "1234567890.123456782"]),
        ("person_id", ["7.10", "12E3", "2"]),
        ("hhid", ["7", "", "8"]),
        ("hhid", ["14-02-13", "14-2-13"]),
        ("x", ["12market24", "13market24"]),
    ],
)
def test_ids_are_written_out_as_they_came(read_column, name, ids):
    written = read_column(ids, name=name).to_csv(index=False, header=False)
    assert written.replace('"', "").splitlines() == ids


def test_as_text_keeps_anything(read_column):
    cells = ["1.50", "NA", "-99", "1,000"]
    assert read_column(cells, as_text="x", missing_codes=-99).tolist() == cells


def test_missing_codes(read):
    content = "id,a,b\n98,-99.0,Refused\n99,1.5,2\n100,99,-99\n"
    found = read(content, missing_codes=["-99", 99, "refused"])
    assert_array_equal(found, [[98, nan, nan], [99, 1.5, 2], [100, nan, nan]])
    assert_array_equal(read(content, missing_codes={"a": -99})["a"], [nan, 1.5, 99])


def test_a_stray_word_leaves_the_numbers_beside_it_usable(read_column):
    column = read_column(["1,5", "2,25", "10+"], ";")
    with pytest.warns(DataWarning):
        assert Encoding.learn(column.to_frame()).encode(column.to_frame()).ravel().tolist() == [1.5, 2.25, 10]


def test_categorical_makes_numbers_categories(read):
    assert Encoding.learn(read("a,b\n1,1\n2,2\n10,3\n", categorical="a")).names == ["a=1", "a=2", "a=10", "b"]


def test_dates(read_column):
    assert read_column(["01/02/2024", "13/02/2024"])[0] == pd.Timestamp("2024-02-01")
    assert read_column(["01/02/2024"], day_first=False)[0] == pd.Timestamp("2024-01-02")
    with pytest.raises(InputError, match="day_first"):
        Encoding.learn(doubtful := read_column(["01/02/2024"]).to_frame()).encode(doubtful)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.XLSX", lambda path: TABLE.to_excel(path, index=False, engine="openpyxl", startrow=2, startcol=1)),
        ("a.dta", lambda path: TABLE.to_stata(path, write_index=False, version=118)),
        ("a.Sav", lambda path: pyreadstat.write_sav(TABLE, path)),
        ("a.zsav", lambda path: pyreadstat.write_sav(TABLE, path, compress=True)),
        ("a.xpt", lambda path: pyreadstat.write_xport(TABLE, path)),
        ("a.parquet", lambda path: TABLE.set_index("id").to_parquet(path)),
        ("a.feather", lambda path: TABLE.to_feather(path)),
    ],
)
def test_other_formats(tmp_path, name, write):
    write(tmp_path / name.lower())
    assert_frame_equal(read_data((tmp_path / name.lower()).rename(tmp_path / name)), TABLE)


def test_long_ids_beside_gaps_in_parquet(tmp_path):
    pl.DataFrame({"x": [2**60 + 1, None]}).write_parquet(tmp_path / "a.parquet")
    assert int(read_data(tmp_path / "a.parquet")["x"][0]) == 2**60 + 1


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_labels_and_declared_missing_codes(tmp_path, extension):
    path, is_spss = tmp_path / f"a.{extension}", extension == "sav"
    getattr(pyreadstat, f"write_{extension}")(
        pd.DataFrame({"id": [1.0, 2, 3, 4], "race": [1, 2, 8, 9 if is_spss else "a"]}),
        path,
        column_labels={"race": "Race of pupil"},
        variable_value_labels={"race": {1: "White", 2: "Black", 8: "Refused"}},
        **({"missing_ranges": {"race": [9]}} if is_spss else {"missing_user_values": {"race": ["a"]}}),
    )
    data = read_data(path, missing_codes="refused")
    assert data.to_csv(index=False).split() == ["id,race", "1,1.0", "2,2.0", "3,", "4,"]
    assert data.attrs["variable_labels"] == {"race": "Race of pupil"}
    assert Encoding.learn(data[["race"]]).names == ["race=Black"]
    assert read_data(path, where="race == 'black'")["id"].tolist() == [2]
    assert Encoding.learn(read_data(path, categorical="race")[["race"]]).columns[0].levels[0] == "White"


def test_rds(tmp_path, rscript):
    (tmp_path / "save.R").write_text(
        """
        data <- data.frame(id = c("007", NA), size = factor(c("big", NA), c("small", "big"), ordered = TRUE),
          day = as.Date(c("2024-01-31", NA)), ok = c(TRUE, NA), n = c(3L, NA))
        data$arm <- structure(c(1, 9), labels = c(Letter = 1, Unknown = 9), na_values = 9, label = "Arm",
          class = c("haven_labelled_spss", "haven_labelled", "double"))
        saveRDS(data, "a.rds")
        saveRDS(lm(dist ~ speed, cars), "model.rds")
        """
    )
    rscript(tmp_path / "save.R", cwd=tmp_path)
    data = read_data(tmp_path / "a.rds")
    assert data.iloc[0].tolist() == ["007", "big", pd.Timestamp("2024-01-31"), 1, 3, 1]
    assert data.iloc[1].isna().all()
    assert data["size"].cat.ordered
    assert data.attrs == {
        "variable_labels": {"arm": "Arm"},
        "value_labels": {"arm": {"1": "Letter", "9": "Unknown"}},
    }
    with pytest.raises(InputError, match="class 'lm'"):
        read_data(tmp_path / "model.rds")


def test_grfs_data_sets_equal_what_r_writes(tmp_path, rscript):
    (tmp_path / "save.R").write_text(
        'for (name in c("schoolrct", "attentionrct"))\n'
        'write.csv(getExportedValue("grf", name), paste0(name, ".csv"), row.names = FALSE)'
    )
    rscript(tmp_path / "save.R", cwd=tmp_path)
    for name, author in (("schoolrct", "Bruhn"), ("attentionrct", "Carvalho")):
        data = load_dataset(name)
        assert_frame_equal(data, pd.read_csv(tmp_path / f"{name}.csv"), check_dtype=False)
        assert author in data.attrs["source"]
    with pytest.raises(InputError, match="Did you mean 'schoolrct'"):
        load_dataset("school")


def test_sheets(tmp_path):
    rows = [["a", "b"], *([number, 2] for number in range(30))]
    with pytest.warns(DataWarning, match="Read the sheet 'Data'"):
        assert len(read_data(workbook(tmp_path / "a.xlsx", Notes=[["See data"]], Data=rows, Empty=[]))) == 30
    path = workbook(tmp_path / "b.xlsx", Raw=rows, Clean=rows[:21])
    assert [len(read_data(path, sheet=sheet)) for sheet in ("clean ", 2, "2", 1)] == [20, 20, 20, 30]
    for sheet in (None, "Tidy", 0):
        with pytest.raises(InputError, match=r"'Raw'.*'Clean'"):
            read_data(path, sheet=sheet)


def test_a_workbooks_own_numbers_are_not_read_by_the_marks_of_its_text(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["a", "b"], [1.234, "2,500"], ["1,5", "0,5"]])
    assert read_data(path).to_dict("list") == {"a": [1.234, 1.5], "b": [2.5, 0.5]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (HEADER, {}, "no rows"),
        ("1,2\n3,4\n", {}, "should name the columns"),
        (CLEAN + "011,None,1,200,31\n", {}, "Line 5 has 5 cells.*4 column names"),
        ("age,gpa\n19,2,5\n20,3,5\n", {}, "Line 2 has 3 cells"),
        (CLEAN + "011,None", {}, "Line 5 has 2 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n5,v\n', {}, "'b' opens a quote"),
        (CLEAN, {"name": "a.dta"}, "Cannot read 'a.dta'"),
        (CLEAN, {"name": "a.xlsx"}, "Cannot read 'a.xlsx'"),
        (CLEAN, {"name": "a.parquet"}, "Cannot read 'a.parquet'"),
        (CLEAN, {"name": "a.rds"}, "Cannot read 'a.rds'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {"name": "a.csv.gz"}, "cut off"),
        (CLEAN, {"name": "a.dta.gz"}, "Unpack"),
        (CLEAN, {"name": "a.docx"}, "no format"),
        (CLEAN, {"sheet": "Data"}, "`sheet` is for"),
        (CLEAN, {"encoding": "klingon"}, "`encoding` 'klingon'"),
        (CLEAN, {"categorical": ["agee"]}, "`categorical`.*Did you mean 'age'"),
        (CLEAN, {"missing_codes": {"agee": 9}}, "`missing_codes`.*Did you mean 'age'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_wrong_path(tmp_path):
    (tmp_path / "trial.csv").write_text(CLEAN)
    with pytest.raises(InputError, match=r"does not exist. Did you mean 'trial\.csv'"):
        read_data(tmp_path / "trail.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_data(tmp_path)


PEOPLE = (
    "age,home town,is.new,joined,code,long\n17,North & Co,yes,2024-01-31,01,9007199254740992\n"
    "30, south,no,2023-05-01,02,9007199254740993\n,South,yes,,03,1\n45,,,2024-06-01,04,2\n"
)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("age >= 18", [1, 3]),
        ("age != 30", [0, 3]),
        ("not age < 18", [1, 3]),
        ("18 <= age < 40", [1]),
        ("age > 18 & is.new == 0 | age == 17", [0, 1]),
        ("age = 30 || missing(age)", [1, 2]),
        ("!missing(`home town`) && is.new", [0, 2]),
        ("is.new == True", [0, 2]),
        ("`home town` == 'SOUTH'", [1, 2]),
        ('home_town != "North & Co"', [1, 2]),
        ("age in [17, 45]", [0, 3]),
        ("home_town not in ['south']", [0]),
        ("home_town in ['south', 'West']", None),
        ("joined >= '2024-01-01'", [0, 3]),
        ("code == 2", [1]),
        ("long == 9007199254740993", [1]),
        ("age * 2 - 4 > -age + 50", [1, 3]),
        ("age ~= 30", [0, 3]),
        ("age == 17 or 30", None),
        ("age", None),
        ("age > 99", None),
        ("agee > 1", None),
        ("age >", None),
        ("joined > 2024", None),
        ("joined > age", None),
        ("home_town > 3", None),
        ("print(age)", None),
    ],
)
def test_where(read, where, rows):
    if rows is None:
        with pytest.raises(InputError, match="`where`"):
            read(PEOPLE, where=where)
    else:
        assert read(PEOPLE, where=where).index.tolist() == rows


def test_where_on_statas_single_precision(tmp_path):
    pd.DataFrame({"dose": np.float32([0.1, 0.2, 0.3])}).to_stata(tmp_path / "a.dta", write_index=False)
    assert [len(read_data(tmp_path / "a.dta", where=f"dose {op} 0.2")) for op in ("==", "<=", ">")] == [
        1,
        2,
        1,
    ]


def test_a_cell_merged_down_a_column_fills_its_rows(tmp_path):
    path = workbook(
        tmp_path / "a.xlsx", Data=[["Pilot"], ["school", "y"], ["North", 1], [None, 2], [None, 3]]
    )
    book = openpyxl.load_workbook(path)
    for merged in ("A1:B1", "A3:A4"):
        book.active.merge_cells(merged)
    book.save(path)
    assert read_data(path)["school"].fillna("?").tolist() == ["North", "North", "?"]


def test_the_short_cut_for_plain_numbers_changes_nothing(read):
    rng = np.random.default_rng(0)
    cells = [
        *("1", "1.0", "-2", "0", "0.5", "1.5", "1.50", "1.234", "2.000", "007", "1e-05", "1234.567"),
        *("-0", "+3", "0x1F", "00.5", ".5", "5.", "1E3", "nan", "inf", "1.2E+14", "12345678901234567"),
        *("", "NA"),
    ]
    whole = ["1.0", "0.0", "-0.0", "-20.0", "01.0", "3", ""]
    rows = [
        [f"c{at}" for at in range(90)],
        *np.hstack([rng.choice(cells, (2, 60)), rng.choice(whole, (2, 30))]),
    ]
    # Spaces send a column the long way.
    assert_frame_equal(
        *(read("\n".join(",".join(c + end for c in row) for row in rows)) for end in ("", " "))
    )


def test_missing_codes_in_single_precision_and_as_dates(tmp_path):
    born = pd.to_datetime(["1900-01-01", "1990-05-17"])
    frame = pd.DataFrame({"score": np.float32([-99.9, 2.5]), "born": born})
    frame.to_stata(tmp_path / "a.dta", write_index=False, convert_dates={"born": "td"})
    found = read_data(tmp_path / "a.dta", missing_codes=[-99.9, "1900-01-01"])
    assert found.isna().to_numpy().tolist() == [[True, True], [False, False]]


def test_a_missing_code_that_is_no_date(read_column):
    column = read_column(["99/99/9999", "31/01/2024"], missing_codes=[-99, "99/99/9999"])
    assert column.tolist() == [pd.NaT, pd.Timestamp("2024-01-31")]


def test_ids_that_statas_float_rounded_are_no_clusters(tmp_path):
    frame = pd.DataFrame({"hhid": np.float32(201_000_000 + np.arange(200)), "w": np.arange(200) % 2})
    frame.assign(y=np.arange(200.0), x=np.arange(200) % 7).to_stata(tmp_path / "a.dta")
    with pytest.raises(InputError, match="rounded"):
        Experiment(read_data(tmp_path / "a.dta"), "y", "w", "x", cluster="hhid")


def test_dates_that_a_spreadsheet_half_converted(read_column):
    late = [f"{day}/03/2024" for day in range(13, 19)]
    swapped = [f"2024-{day:02}-03" for day in range(1, 7)]
    with pytest.raises(InputError, match="swapped day and month"):
        read_column(swapped + late, day_first=True)
    assert read_column([*swapped, "2024-03-20", *late]).dtype.kind == "M"


def test_where_finds_every_spelling(read):
    content = "filed,dose\nyes,1.5\nY,1.50\nno,2\n"
    assert len(read(content, where="filed == 'yes'")) == len(read(content, where="dose == 1.5")) == 2


def test_where_takes_a_labelled_no_for_false(tmp_path):
    frame = pd.DataFrame({"enrolled": [1, 2, 2]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels={"enrolled": {1: "Yes", 2: "No"}})
    assert read_data(tmp_path / "a.sav", where="enrolled").index.tolist() == [0]


def test_spss_portable(tmp_path):
    table = TABLE.assign(arm=["None", "Lima", "None"]).rename(columns=str.upper)  # the format is ASCII
    pyreadstat.write_por(table, tmp_path / "a.por")
    assert_frame_equal(read_data(tmp_path / "a.por"), table)


def test_opendocument(tmp_path):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        content = "" if np.isnan(value) else f'office:value-type="float" office:value="{value}"'
        return f"<table:table-cell {content}/>"

    rows = [list(TABLE), *TABLE.to_numpy().tolist()]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert_frame_equal(read_data(tmp_path / "a.ods"), TABLE)


def test_a_qualtrics_export_loses_its_two_extra_header_rows(tmp_path):
    ids = '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"'
    (tmp_path / "survey.csv").write_text(f"filed,age\nDid you file?,Your age\n{ids}\n1,20\n0,31\n")
    assert read_data(tmp_path / "survey.csv").to_dict("list") == {"filed": [1, 0], "age": [20, 31]}

"""Files as people save them give the clean file's result, or a message that names the option."""

import gzip
import unicodedata

import numpy as np
import pandas as pd
import pytest

from tests.support.reading import read, refusal, write

CLEAN = (
    "date,site,y,prediction\n"
    "2025-01-04,06,1200,1234.5\n2025-01-11,NA,3,-2.25\n2025-01-18,Zürich,4,0.125\n"
)
SEMICOLONS = CLEAN.replace(",", ";")
FRAME = pd.DataFrame(
    {
        "date": pd.to_datetime(["2025-01-04", "2025-01-11", "2025-01-18"]),
        "site": ["06", "NA", "Zürich"],
        "y": [1200, 3, 4],
        "prediction": [1234.5, -2.25, 0.125],
    }
)
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", ", ").replace("NA", '"NA"'),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace(";12", ";1.2"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace(";12", ";1\N{NO-BREAK SPACE}2"),
    "thousands commas": CLEAN.replace("1200,1234.5", '"1,200","1,234.5"'),
    "minus sign": CLEAN.replace("-2.25", "\N{MINUS SIGN}2.25"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "title": "Forecasts, week 3\nDate,2025-02-01\n\n" + CLEAN,
    "excel hint": "sep=;\n" + SEMICOLONS,
    "comments": "# run 7\n" + CLEAN + "# done\n",
    "blank rows": CLEAN.replace("25\n", "25\n\n,,,\n  \n"),
    "totals": CLEAN + "Total,,1207,1232.375\n",
    "capitals": CLEAN.replace("date,site,y,prediction", "DATE,Site ,Y,Prediction"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("5\n", "5,\n"),
    "R's write.table": FRAME.set_axis([1, 2, 3]).to_csv(sep=" ", index_label=False, quoting=2),
    "index reset twice": FRAME.reset_index().reset_index().to_csv(),
    "other tools' names": CLEAN.replace("date,site,y,prediction", "target_date,site,y_true,yhat"),
    "index": FRAME.to_csv(),
    "index saved twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "dates as the index": FRAME.set_index("date").rename_axis(None).to_csv(),
    "serial dates": FRAME.assign(date=[45661, 45668, 45675]).to_csv(index=False),
    "gzip": gzip.compress(CLEAN.encode()),
    **{
        spelling: FRAME.to_csv(index=False, date_format=spelling)
        for spelling in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d %b %Y"),
            *("%B %d, %Y", "%d-%b-%y", "%Y-%m-%dT00:00:00Z", "%Y-%m-%d 01:00+01:00"),
            *("%m/%d/%Y 12:00 AM", "%a %d %b %Y", "%d/%m/%y", "%d-%m-%y", "%m/%d/%y"),
        )
    },
}


def content(reading):
    return reading.dataset.digest, reading.fits[0].predictions.values.tolist()


@pytest.fixture
def clean(tmp_path):
    return content(read(write(tmp_path / "clean.csv", CLEAN)))


@pytest.mark.parametrize("way", SAVED)
def test_a_text_file_gives_the_clean_result(tmp_path, clean, way):
    assert content(read(write(tmp_path / "saved.csv", SAVED[way]))) == clean


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path, clean):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Weekly forecasts"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", startrow=3, startcol=2)
        book.sheets["Data"]["A1"] = "Forecasts"
    assert content(read(path)) == clean
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME.assign(prediction=0).to_excel(book, sheet_name="Draft")
    assert "--sheet" in refusal(path).message
    assert content(read(path, sheet="data")) == clean


def test_a_parquet_file_may_have_categories_zones_and_an_index(tmp_path, clean):
    dates = FRAME["date"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    sites = pd.Categorical(FRAME["site"], ["unused", *FRAME["site"]])
    FRAME.assign(date=dates, site=sites).set_axis([9, 4, 7]).to_parquet(tmp_path / "f.parquet")
    assert content(read(tmp_path / "f.parquet")) == clean


def test_dates_that_could_go_either_way_need_the_option(tmp_path):
    path = write(tmp_path / "f.csv", "date,loss\n01/02/2025,1\n01/03/2025,2\n")
    error = refusal(path)
    assert "--date-order" in error.message
    assert error.rows[0] == "line 2: '01/02/2025'"
    for order, first in (("dmy", "2025-02-01"), ("mdy", "2025-01-02")):
        assert read(path, date_order=order).fits[0].rows.time[0] == np.datetime64(first)


@pytest.mark.parametrize("cell", ["today", "May", "12:30", "31/02/2025", "13/13/2025", "7"])
def test_what_is_no_date_is_refused(tmp_path, cell):
    text = f"date,loss\n2025-01-04,1\n2025-01-05,1\n{cell},2\n"
    assert refusal(write(tmp_path / "f.csv", text)).rows == (f"line 4: '{cell}'",)


def test_a_date_and_a_clock_make_one_time(tmp_path):
    path = write(tmp_path / "f.csv", "date,time,loss\n31/01/2025,9:30,1\n31/01/2025,10:30,2\n")
    assert read(path).fits[0].rows.time[0] == np.datetime64("2025-01-31T09:30")


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)]
)
def test_a_mark_that_could_be_either_needs_the_option(tmp_path, cell, point, comma):
    path = write(tmp_path / "f.csv", f"id;loss\na;{cell}\nb;7\n")
    assert "--decimal" in refusal(path).message
    assert read(path, decimal="point").fits[0].predictions.loss[0] == point
    assert read(path, decimal="comma").fits[0].predictions.loss[0] == comma


@pytest.mark.parametrize(
    ("text", "loss"),
    [
        ("loss\n1.234\n7\n", [1.234, 7]),
        ("loss\n1,5\n2,25\n", [1.5, 2.25]),
        ("loss\n1,5\n2\n", [1.5, 2]),
        ("id\tloss\na\t1.234\nb\t7\n", [1.234, 7]),
    ],
)
def test_lone_numbers_keep_their_value(tmp_path, text, loss):
    assert read(write(tmp_path / "f.csv", text)).fits[0].predictions.loss.tolist() == loss


def test_keys_that_are_named_like_columns_do_not_make_a_header(tmp_path):
    path = write(tmp_path / "f.csv", "part,statistic,loss\na,b,1\ntime,mean,2\nloss,sd,3\n")
    assert read(path).fits[0].predictions.loss.tolist() == [1, 2, 3]


def test_a_row_named_total_stays_if_it_is_no_sum(tmp_path):
    path = write(tmp_path / "f.csv", "site,loss\na,1\nb,2\ntotal,7\n")
    assert len(read(path).fits[0].rows) == 3


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_no_mark_is_named_with_the_option(tmp_path, clean, encoding):
    path = write(tmp_path / "f.csv", CLEAN.encode(encoding))
    assert "--encoding" in refusal(path).message
    assert content(read(path, encoding=encoding)) == clean


def test_a_cell_that_reads_like_a_known_name_does_not_make_its_line_the_header(tmp_path):
    path = write(tmp_path / "t.csv", "axis,old,truth\nx,1,2\ny,3,5\nz,5,9\n")
    assert read("old", table=path, y_column="truth").dataset.y.tolist() == [2, 5, 9]
    path = write(tmp_path / "f.csv", "axis,up,down\nx,0.1,0.9\ny,0.3,0.7\nz,0.5,0.5\n")
    observed = write(tmp_path / "o.csv", {"axis": list("xyz"), "y": "up"})
    assert read(path, observed=observed).fits[0].predictions.classes == ["up", "down"]


def test_another_code_page_is_named_with_the_option(tmp_path):
    path = write(tmp_path / "f.csv", "site,loss\nŁódź,1\nKraków,2\n".encode("cp1250"))
    assert "Łódź" in read(path, encoding="cp1250").fits[0].rows.keys["site"].tolist()
    assert "cp1252" in read(path).notes[0]
    assert refusal(path, encoding="klingon").code == "bad_option"


@pytest.mark.parametrize(
    ("line", "code"),
    [("c,about 3,1", "bad_number"), ('c,3,"1,5"', "bad_number"), ("c,3,1,9", "bad_file")],
)
def test_a_bad_line_is_named(tmp_path, line, code):
    error = refusal(
        write(tmp_path / "f.csv", f"Title\nid,y,prediction\na,1,.5\n\nb,2,.5\n{line}\n")
    )
    assert error.code == code
    assert error.rows[0].startswith("line 6:")


def test_cells_merged_down_keep_their_value(tmp_path):
    frame = FRAME.assign(date=FRAME["date"][[0, 0, 1]].to_numpy())
    frame.set_index(["date", "site"]).to_excel(tmp_path / "merged.xlsx")
    assert content(read(tmp_path / "merged.xlsx")) == content(
        read(write(tmp_path / "f.csv", frame))
    )


@pytest.mark.parametrize("spelling", ["%b-%y", "%m/%Y", "%YM%m"])
def test_months(tmp_path, spelling):
    months = pd.date_range("2024-11-01", periods=3, freq="MS")
    path = write(tmp_path / "f.csv", FRAME.assign(date=months.strftime(spelling)))
    assert (read(path).dataset.rows.time == months).all()


def test_a_short_year_that_may_come_first_is_not_guessed(tmp_path):
    path = write(tmp_path / "f.csv", FRAME.to_csv(index=False, date_format="%y/%m/%d"))
    assert refusal(path).code == "ambiguous_date"


def test_one_column_of_dates_settles_another(tmp_path):
    text = "date,end,loss\n04/01/2025,11/01/2025,1\n04/01/2025,18/01/2025,2\n"
    (fit,) = read(write(tmp_path / "f.csv", text)).fits
    assert (fit.rows.time == np.datetime64("2025-01-04")).all()


def test_a_decimal_comma_between_commas_is_no_row_number(tmp_path):
    assert refusal(write(tmp_path / "f.csv", "time,loss\n1,2,5\n2,3,5\n")).code == "bad_file"


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_with_the_encodings_of_its_second_version(tmp_path, clean, encoding):
    layout = {"column_encoding": {"site": encoding}, "data_page_version": "2.0"}
    FRAME.to_parquet(tmp_path / "f.parquet", use_dictionary=False, row_group_size=2, **layout)
    assert content(read(tmp_path / "f.parquet")) == clean


def test_quarters(tmp_path):
    path = write(tmp_path / "f.csv", FRAME.assign(date=["2024Q4", "2025-Q1", "2025 Q2"]))
    assert (read(path).dataset.rows.time == pd.date_range("2024-10", periods=3, freq="QS")).all()


@pytest.mark.parametrize(("ending", "last"), [("csv", 2.5), ("xlsx", 2.345)])
def test_a_stated_decimal_mark_settles_only_the_files_that_leave_it_open(tmp_path, ending, last):
    observed = write(tmp_path / "o.csv", "id;y\na;1,234\nb;2,345\n")
    fit = write(tmp_path / f"f.{ending}", {"id": ["a", "b"], "prediction": [1.234, last]})
    reading = read(fit, observed=observed, decimal="comma")
    assert reading.dataset.y.tolist() == [1.234, 2.345]
    assert content(reading)[1] == [1.234, last]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("title", ["€", "°C ± µ", "### ---", "Größe"])
def test_the_encoding_is_not_guessed_from_how_a_file_starts(tmp_path, encoding, title):
    path = write(tmp_path / "f.csv", f"{title}\n\nsite,loss\nKøge,1\nÅre,2\n".encode(encoding))
    assert read(path).fits[0].rows.keys["site"].tolist() == ["Køge", "Åre"]

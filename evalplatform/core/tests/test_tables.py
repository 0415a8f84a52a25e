import csv
import io
import zipfile
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalplatform.core.errors import Refusal
from evalplatform.core.tables.reading import read_rows
from evalplatform.core.tables.writing import Table
from tests.support.exports import table_bytes

CLEAN = [{"question": "你好, 世界", "note": "a"}, {"question": 'two\n"lines"', "note": ""}]


def read(content, name="f.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return read_rows(io.BytesIO(content), name, headings=["question"], **{"limit": 100, **options})


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("f.csv", 'question,note\n"你好, 世界",a\n"two\n""lines""",\n'),
        ("F.CSV", '\ufeff Question ,NOTE\r\n"你好, 世界",a\r\n\r\n,\r\n"two\r\n""lines"""\r\n'),
        ("f.csv", 'sep=;\nOur questions, 2026;\n\nquestion;note;\n你好, 世界;a;\n"two\n""lines""";;'),
        ("f.tsv", 'question\tnote\r你好, 世界\ta\rquestion\tnote\r"two\r""lines"""\t\r'),
        (
            "f.jsonl",
            '\ufeff{"Question": "你好, 世界", "note": "a"}\n\n{"question": "two\\n\\"lines\\"", "note": ""}',
        ),
        (
            "f.json",
            '[{"question": "你好, 世界", "note": "a"},\n {"question": "two\\n\\"lines\\"", "note": ""}]',
        ),
        (
            "f.xlsx",
            workbook(
                About=[["Read me"]],
                Data=[
                    ["Title"],
                    [],
                    [None, "Question", "Note"],
                    [None, "你好, 世界", "a"],
                    [],
                    [None, 'two\n"lines"'],
                ],
            ),
        ),
    ],
    ids=range(7),
)
def test_files_as_people_save_them_read_like_a_clean_one(name, content):
    assert [row.values for row in read(content, name)] == CLEAN


def test_with_one_column_a_comma_is_text():
    assert [row.values["question"] for row in read('question\nWell, why?\n"Quoted, too"\n')] == [
        "Well, why?",
        "Quoted, too",
    ]


def test_another_encoding_must_be_named():
    content = "question\n你好\n".encode("gbk")
    with pytest.raises(Refusal, match=r"not UTF-8 text.*GBK"):
        read(content)
    assert read(content, encoding="GBK")[0].values == {"question": "你好"}
    with pytest.raises(Refusal, match="not a known text encoding"):
        read(content, encoding="zip")


def packed(size):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("sheet.xml", bytes(size))
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("f.csv", "title\nquestion,note\nWell, why,a\n", "Row 3: It has more cells"),
        ("f.csv", 'question,note\nfine,a\n"open,b\nnext,c\n', "Row 3: A quotation mark"),
        ("f.csv", "question,Question\na,b\n", "Two columns are named"),
        ("f.csv", "why?\nhow?\n", "No header row"),
        ("f.csv", "question\n", "no rows"),
        ("f.csv", "question\n" + "q\n" * 101, "more than 100 rows"),
        ("f.csv", "x" * (10 * 2**20 + 1), "larger than 10"),
        ("f.jsonl", '{"question": "a"}\n\n{"question": \n', "Row 3: It is not valid JSON"),
        ("f.jsonl", '"text"', "Row 1: It must be a JSON object"),
        ("f.json", "[" * 100_000, "not valid JSON"),
        ("f.xlsx", "question\na\n", "cannot be read as an XLSX"),
        ("f.xlsx", packed(101 * 2**20), "unpacks to more than"),
        (
            "f.xlsx",
            workbook(A=[["question"], ["a"]], B=[["question"], ["b"]]),
            "Several sheets hold such a table: A, B",
        ),
        ("f.xls", "x", "must end in"),
    ],
    ids=range(14),
)
def test_an_unusable_file_is_refused_with_the_cause(name, content, words):
    with pytest.raises(Refusal, match=words):
        read(content, name)


cells = st.text('ab你,;|"\n\t ', min_size=1).map(lambda text: f"x{text}")


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_writes_is_read_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("question", "note"), *rows])
    assert [tuple(row.values.values()) for row in read(text.getvalue())] == rows


FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "＝1"]


def test_a_formula_stays_text_in_csv_and_a_number_stays_a_number():
    content = table_bytes(Table(["=head"], [[*FORMULAS, -1, Decimal("4E-8"), "你好"]]), "csv")
    assert content.startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(io.StringIO(content.decode("utf-8-sig")))) == [
        ["'=head"],
        [*(f"'{formula}" for formula in FORMULAS), "-1", "0.00000004", "你好"],
    ]


def test_a_formula_stays_text_in_xlsx_and_a_cut_is_marked():
    content = table_bytes(Table(["h"], [[*FORMULAS, "bell\x07"], ["x" * 40_000]]), "xlsx")
    _, texts, (long, *_) = openpyxl.load_workbook(io.BytesIO(content)).active.rows
    assert [(cell.value, cell.data_type) for cell in texts] == [(text, "s") for text in [*FORMULAS, "bell␇"]]
    assert long.value.endswith("the CSV export has it all]")


def test_text_that_a_program_saved_as_a_formula_is_still_a_row():
    rows = read(workbook(Data=[["question"], ["=1+1 is what?"], [2.5]]), "f.xlsx")
    assert [row.values["question"] for row in rows] == ["=1+1 is what?", "2.5"]

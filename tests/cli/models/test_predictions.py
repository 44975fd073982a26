import openpyxl
import pytest
from builtin.exports.models import build, category, number

from era_lab.cli.main import execute
from era_lab.data import workbooks
from era_lab.models.encoding import Classes

MARKUP = "<r></is></c><c><f>1+1</f></c></r>"
MODEL = build(
    [number("=x"), category("version", ["1.10", "1.2"])],
    [Classes(name="y", classes=["=1+1", "{=A1}"])],
    [("tanh", 2)],
)
ARGUMENTS = ["predict", "model.json", "rows.csv", "--probabilities", "-o", "out.xlsx"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model.json")
    rows = f"=x,version,id,remark\n120.5,1.10,007,=A1\nNA,1.2,12,{MARKUP}\n"
    (tmp_path / "rows.csv").write_text(rows)


def test_a_workbook_has_numbers_as_numbers_and_all_else_as_text():
    assert execute(ARGUMENTS) == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    head, first, second = sheet.values
    assert head[:5] == ("=x", "version", "id", "remark", "note")
    assert first[:5] == (120.5, "1.10", "007", "=A1", None)
    assert second[:5] == ("NA", "1.2", "12", MARKUP, "=x is missing")
    assert [first[-1], second[-1]] == list(MODEL.predict("rows.csv"))
    assert first[5:7] == pytest.approx(tuple(MODEL.predict_proba("rows.csv")[0]), rel=1e-15)
    assert {cell.data_type for row in sheet for cell in row} == {"n", "s"}


def test_a_workbook_is_replaced_only_until_the_user_saves_it(tmp_path, capsys):
    assert execute(ARGUMENTS) == execute(ARGUMENTS) == 0
    book = openpyxl.load_workbook("out.xlsx")
    book.properties.lastModifiedBy = "A. User"
    book.save("out.xlsx")
    saved = (tmp_path / "out.xlsx").read_bytes()
    assert execute(ARGUMENTS) == 2
    assert "exists and is not" in capsys.readouterr().err
    assert (tmp_path / "out.xlsx").read_bytes() == saved


def test_more_rows_than_a_sheet_holds_are_refused(monkeypatch, capsys):
    monkeypatch.setattr(workbooks, "MOST_ROWS", 2)
    assert execute(ARGUMENTS) == 2
    assert "Write CSV instead" in capsys.readouterr().err

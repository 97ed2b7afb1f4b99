import pytest

from damageseg.errors import UserError
from damageseg.formats.groups import read_groups

NAMES = ["day 1/a.jpg", "day 1/Ж.JPG", "day 2/a.jpg", "loose.jpg"]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "survey.csv").write_bytes(text.encode(encoding))
        return read_groups(str(tmp_path / "survey.csv"), NAMES)

    return read


def test_by_folder():
    groups = read_groups("folder", NAMES)
    assert list(groups.building.values()) == ["day 1", "day 1", "day 2", "loose.jpg"]
    assert groups.alone == ["loose.jpg"]


@pytest.mark.parametrize(
    "text",
    [
        'photo,building,Note\nday 1/a.jpg,B1,"x, y"\nday 1/Ж.JPG,B1,z\nday 2/a.jpg,B2,\n',
        "\ufeffSurvey;;\r\n;;\r\nFile name;Building ID;Note\r\n"
        "day 1\\a.jpg;B1;x, y\r\n\r\nж; b1 ;z\r\nday 2/A;B2\r\n",
        "Note\tBUILDING\tPhoto\t\rx, y\tB1\tD:\\field\\day 1\\a.jpg\r"
        "z\tB1\tж.jpg\r\tB2\t./day 2/a.jpg\r\tB9\tgone.jpg",
        '"photo";"building";"Note"\n"day 1/a";"B1";"x, y"\n"Ж";"B1";"z"\n"day 2/a";"B2";""',
    ],
)
def test_tables_as_spreadsheets_save_them(read, text):
    groups = read(text)
    assert groups.building == dict(zip(NAMES, ["B1", "B1", "B2", "loose.jpg"], strict=True))
    assert (groups.columns, groups.details["B1"], groups.details["B2"]) == (["Note"], ["x, y; z"], [""])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("photo,building\na.jpg,B1", "line 2: a.jpg could be day 1/a.jpg or day 2/a.jpg"),
        ("photo,building\nloose.jpg,B1\nloose,B2", "line 3: loose.jpg is linked to both B1 and B2"),
        ("photo,building\nother.jpg,B1", "links none of the photos"),
        ('photo,building\nloose.jpg,"B1\nж,B2\n', "cannot be read"),
        ("picture,house\nloose.jpg,B1", "no header row"),
    ],
)
def test_unclear_tables_are_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_another_encoding_and_a_missing_file_name_the_remedy(read):
    with pytest.raises(UserError, match="CSV UTF-8"):
        read("photo,building\nж,Дім", "cp1251")
    with pytest.raises(UserError, match="takes `folder` or a CSV"):
        read_groups("folders", NAMES)

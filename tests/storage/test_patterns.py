import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.common.errors import ConfigError
from shared.storage.patterns import Pattern


@pytest.mark.parametrize(
    ("files", "prefix", "yes", "no"),
    [
        ("*.csv", "", ["a.csv", "ORDERS.CSV", "_orders.csv", "a\nb.csv"], ["d/a.csv", "a.csv\n", "a.csvx"]),
        ("o/**/*.csv", "o/", ["o/a.csv", "o/x/Y/a.csv", "o//a.csv"], ["O/a.csv", "ox/a.csv"]),
        ("o/**.csv", "o/", ["o/a.csv", "o/x/y/a.csv"], ["o/a.txt"]),
        ("o/Sales.csv", "o/", ["o/SALES.csv"], ["o/salesXcsv"]),
        ("o/y=*/Eu/?.csv", "o/", ["o/y=1/EU/a.csv"], ["o/y=1/eu/ab.csv", "o/y=1/2/eu/a.csv"]),
        ("o/{a,b/{c,d}}/*.{csv,tsv}", "o/", ["o/a/x.tsv", "o/b/d/x.csv"], ["o/b/x.csv"]),
        ("[1]/{x}/a[bc].csv", "[1]/{x}/", ["[1]/{x}/a[bc].csv"], ["[1]/{x}/ab.csv"]),
        ("o/", "o/", ["o/a", "o/b/c"], ["o"]),
        (".\\o\\*.csv", "o/", ["o/a.csv"], ["a.csv"]),
        ("/o/*", "o/", ["o/a"], ["o/a/b"]),
        ("**/_SUCCESS", "", ["d/_SUCCESS"], ["_temporary/_SUCCESS"]),
        ("*.tmp", "", ["a.tmp"], ["~$a.tmp"]),
        (".drop/*.csv", ".drop/", [".drop/a.csv"], [".drop/.a.csv"]),
        ("*.{csv,part}", "", ["a.part"], [".a.csv"]),
    ],
)
def test_wildcards(files, prefix, yes, no):
    pattern = Pattern(files)
    assert (pattern.prefix, [path for path in yes + no if pattern.matches(path)]) == (prefix, yes)


def test_what_tools_leave_beside_data_is_not_data():
    data = [
        "_orders.csv",
        "_committed_orders.csv",
        "part.csv",
        "tmp/a.csv",
        "a.tmp.csv",
        "_raw/a.csv",
        "a~$.csv",
    ]
    others = ["_SUCCESS", "d/_committed_123", "_started_1", "_temporary/0/a.csv", "t/_delta_log/0.json"]
    others += ["~$book.xlsx", "part.csv.TMP", "a.crc", "a.part", "a.crdownload", ".a.csv", ".git/a.csv"]
    assert list(filter(Pattern("**").matches, data + others)) == data


@pytest.mark.parametrize(
    ("exclude", "dropped"),
    [
        ("archive/", ["o/archive/a.csv", "o/x/Archive/y/a.csv"]),
        ("archive/**", ["o/archive/a.csv", "o/x/Archive/y/a.csv"]),
        ("archive", ["o/archive/a.csv", "o/x/Archive/y/a.csv", "o/x/archive"]),
        ("**/archive/**", ["o/archive/a.csv", "o/x/Archive/y/a.csv"]),
        ("o/archive/", ["o/archive/a.csv"]),
        ("archive/*.csv", ["o/archive/a.csv"]),
        ("/archive/", []),
        ("*.{bak,old}", ["o/x/a.BAK"]),
        ("o*", []),
    ],
)
def test_exclusions(exclude, dropped):
    paths = ["o/archive/a.csv", "o/x/Archive/y/a.csv", "o/x/archive", "o/archived/a.csv", "o/x/a.BAK"]
    assert [path for path in paths if not Pattern("o/**", [exclude]).matches(path)] == dropped


def test_why_not_names_the_cause():
    paths = ["o/a.csv", "o/a.txt", "O/a.csv", "o/.a.csv", "o/old/a.csv"]
    assert list(map(Pattern("o/**/*.csv", ["old/"]).why_not, paths)) == [
        None,
        "it does not match 'o/**/*.csv'",
        "it is in 'O/', which differs in letter case from 'o/'",
        "it is a hidden file, not data; to load it, spell out its name in `files`",
        "it is excluded by 'old/'",
    ]


@pytest.mark.parametrize("files", ["", "../*.csv", "{a,b}" * 9, "x" * 1025], ids=lambda files: files[:9])
def test_impossible_wildcards_are_refused(files):
    with pytest.raises(ConfigError):
        Pattern(files)


def test_many_stars_do_not_backtrack_for_ever():
    assert not Pattern("*a" * 40 + "b").matches("a" * 1000)
    assert not Pattern("**/a/" * 40 + "b").matches("a/" * 500 + "c")


def names(alphabet):
    return st.text(alphabet, min_size=1, max_size=3).filter(lambda name: "**" not in name)


@settings(max_examples=400)
@given(
    st.lists(names("ab*?") | st.just("**"), max_size=4),
    names("ab*?"),
    st.lists(names("ab"), min_size=1, max_size=5),
)
def test_wildcards_agree_with_a_plain_regex(folders, name, parts):
    files, path = "/".join([*folders, name]), "/".join(parts)
    plain = re.sub(r"\*\*/|\*|\?", lambda star: {"**/": "(.*/)?", "*": "[^/]*", "?": "[^/]"}[star[0]], files)
    assert Pattern(files).matches(path) == bool(re.fullmatch(plain, path))

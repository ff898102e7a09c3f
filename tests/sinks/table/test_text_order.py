import pytest

SINK = {"mode": "upsert", "key": "id", "order_by": "Version"}


@pytest.mark.parametrize(("type", "winner"), [("decimal(5,1)", "ten"), ("text", "nine")])
def test_order_by_waits_for_the_type_of_what_looks_like_text(embedded, type, winner):
    embedded.configure(sink=SINK)
    embedded.write("a.csv", "id,version,note\n1,10.5,ten\n1,9.5,nine\n")
    assert "9 comes after 10" in embedded.set_aside()["a.csv"]
    embedded.configure(source={"columns": {"version": type}}, sink=SINK)
    embedded.load()
    assert embedded.rows(columns=["note"]) == [(winner,)]


def test_an_order_by_column_does_not_widen_to_text(embedded):
    embedded.configure(sink=SINK)
    embedded.write("a.csv", "id,version\n1,9\n")
    embedded.load()
    embedded.write("b.csv", "id,version\n1,010\n")
    assert "9 comes after 10" in embedded.set_aside()["b.csv"]
    assert embedded.rows() == [(1, 9)]

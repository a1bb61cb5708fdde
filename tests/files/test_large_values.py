"""Small files that unpack to a great deal."""

import io
import tracemalloc
import zipfile
from itertools import islice

import pyarrow
import pyarrow.parquet
import pytest

from stream_nb.errors import InputError
from stream_nb.events import Event
from stream_nb.settings import Settings
from stream_nb_connectors.files import parquet, read_rows
from tests.files.formats import workbook


def sharing_one_text(rows, length):
    """A workbook whose rows all refer to the same text."""
    row = '<row><c t="s"><v>2</v></c><c t="s"><v>1</v></c></row>'
    header = row.replace("<v>2", "<v>0")
    texts = "".join(f"<si><t>{text}</t></si>" for text in ("Text", "Queue", "x" * length))
    parts = {
        "xl/sharedStrings.xml": f"<sst>{texts}</sst>",
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{header}"
        f"{row.replace('<v>1', '<v>0') * rows}</sheetData></worksheet>",
    }
    with (
        zipfile.ZipFile(io.BytesIO(workbook(Tickets=[["a"]]))) as old,
        zipfile.ZipFile(book := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name, data in ({name: old.read(name) for name in old.namelist()} | parts).items():
            new.writestr(name, data)
    return book.getvalue()


def test_a_workbooks_shared_text_counts_in_every_cell(read):
    assert len(read(sharing_one_text(20, 30_000), "book.xlsx")) == 20
    with pytest.raises(InputError, match="over 512 MiB, with repeated text"):
        read(sharing_one_text(20_000, 30_000), "book.xlsx")


@pytest.mark.parametrize("nested", [False, True])
def test_huge_repeated_texts_in_parquet_are_rejected_a_few_at_a_time(tmp_path, nested):
    indices = pyarrow.array([0] + [1] * 60 + [0] * 1000, pyarrow.int32())
    text = pyarrow.DictionaryArray.from_arrays(indices, ["Card", "x" * 3_000_000])
    column = pyarrow.StructArray.from_arrays([text], ["body"]) if nested else text
    table = pyarrow.table({"id": range(len(text)), "text": column, "label": ["a"] * len(text)})
    path = tmp_path / "tickets.parquet"
    pyarrow.parquet.write_table(table, path, compression="zstd", store_schema=False)
    settings = Settings(text_column="text.body" if nested else None)

    before, most, kinds = pyarrow.total_allocated_bytes(), 0, []
    for _, [outcome] in islice(read_rows(path, settings), 20):
        most = max(most, pyarrow.total_allocated_bytes() - before)
        kinds.append(type(outcome))
    assert kinds == [Event] + [dict] * 19
    assert most < 100_000_000
    with pytest.raises(InputError, match=r"\d+ of \d\d records .* too large"):
        list(read_rows(path, settings))


def test_a_page_of_parquet_that_is_too_large_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_PAGE_BYTES", 10_000)
    table = pyarrow.table({"text": [letter * 9000 for letter in "ab"], "label": ["a", "b"]})
    pyarrow.parquet.write_table(table, data := io.BytesIO())
    with pytest.raises(InputError, match=r"rows that average 9,0.. bytes"):
        read(data.getvalue(), "tickets.parquet")


def test_long_lists_of_numbers_in_parquet_are_unpacked_a_few_at_a_time(tmp_path):
    rows, length = 600, 10_000
    numbers = pyarrow.repeat(0.0, rows * length)
    vectors = pyarrow.FixedSizeListArray.from_arrays(numbers, length)
    table = pyarrow.table({"text": ["Card"] * rows, "label": ["a"] * rows, "vector": vectors})
    pyarrow.parquet.write_table(table, path := tmp_path / "tickets.parquet")

    tracemalloc.start()
    try:
        row, [event] = next(read_rows(path, Settings()))
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (len(row["vector"]), event.label) == (length, "a")
    assert most < 50_000_000

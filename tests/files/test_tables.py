"""Sheets as people, Windows and spreadsheets save them."""

import codecs
import io
from datetime import datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

from stream_nb.content import unpack
from stream_nb.errors import InputError
from stream_nb.events import Mode
from stream_nb.settings import Settings
from stream_nb_connectors.files import read_rows
from tests.files.formats import FORMATS, workbook
from tests.inputs import helpdesks

PLAIN = (
    "Id,Text,Queue,Created\n1,Café card,cards,2026-03-05 09:00\n2,Bill,billing,2026-03-17 18:00\n"
)
EXPECTED = [("1", "Café card", "cards", 1772701200), ("2", "Bill", "billing", 1773770400)]
HEADER = ["Id", "Text", "Queue", "Created"]
CELLS = [
    [1, "Café card", "cards", datetime(2026, 3, 5, 9)],
    [2, "Bill", "billing", datetime(2026, 3, 17, 18)],
]


def summary(events):
    return [(e.id, unpack(e.content)["text"], e.label, e.created_at) for e in events]


def dated(first, second):
    return PLAIN.replace("2026-03-05 09:00", first).replace("2026-03-17 18:00", second).encode()


SAVED = {
    "byte-order-mark": codecs.BOM_UTF8 + PLAIN.encode(),
    "unicode-text": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "semicolons": PLAIN.replace(",", ";").encode(),
    "fenced": f"```csv\n{PLAIN}```\n".encode(),
    "bars": PLAIN.replace(",", "|").encode(),
    "separator-line": ("sep=;\n" + PLAIN.replace(",", ";")).encode(),
    "old-mac": PLAIN.replace("\n", "\r").encode(),
    "spaces": PLAIN.replace(",", ", ").encode(),
    "title": ("Tickets, by queue\nQueue:,all\n\n" + PLAIN).encode(),
    "empty-rows": PLAIN.replace("\n", "\n\n,,,\n  \n").encode(),
    "empty-column": PLAIN.replace("\n", ",\n").encode(),
    "joined-exports": PLAIN.replace("\n2", "\nId,Text,Queue,Created\n2").encode(),
    "float-ids": PLAIN.replace("\n1,", "\n1.0,").encode(),
    "day-first": dated("05/03/2026 09:00", "17/03/2026 18:00"),
    "month-first": dated("3/5/26 9:00 AM", "3/17/26 6:00 PM"),
    "serial-days": dated("46086.375", "46098.75"),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_an_ordinary_file_is_read(read, data):
    assert summary(read(data)) == EXPECTED


@pytest.mark.parametrize(
    ("data", "cause", "cure"),
    [
        (PLAIN.encode("cp1252"), "not UTF-8.*--encoding", {"encoding": "cp1252"}),
        (
            PLAIN.replace("Text", "Problem").encode(),
            "--text-column.*'Problem'",
            {"text_column": "problem"},
        ),
        (
            PLAIN.replace("Queue", "Team").encode(),
            "--label-column.*'Team'",
            {"label_column": "Team"},
        ),
    ],
)
def test_an_unclear_file_gets_a_message_whose_advice_works(read, data, cause, cure):
    with pytest.raises(InputError, match=cause):
        read(data)
    assert summary(read(data, **cure)) == EXPECTED


def test_dates_that_could_be_either_way_round_are_not_guessed(read):
    data = dated("05/03/2026 09:00", "06/03/2026 09:00")
    with pytest.raises(InputError, match=r"05/03/2026 in column 'Created'.*--date-order"):
        read(data)
    assert read(data, date_order="dmy")[0].created_at == EXPECTED[0][3]
    assert read(data, time_column="")[0].created_at is None


def test_a_row_with_empty_text_is_a_ticket_unless_it_carries_a_label(read):
    data = b"id,text,label\n1,,\n2,,cards\n"
    assert [event.content is not None for event in read(data)] == [True, False]
    assert [event.content is not None for event in read(data, mode=Mode.PREDICT)] == [True, True]


def test_made_ids_are_the_same_in_a_sheet_and_in_a_workbook(read):
    [saved] = read(workbook(Tickets=[["Text", "Group"], ["Card", 360001]]), "book.xlsx")
    assert read(b"Text,Group\nCard, 360001 \n")[0].id == saved.id


def test_too_many_columns_are_refused(read):
    with pytest.raises(InputError, match="over 16,384 columns"):
        read(b"Text,Queue" + b",x" * 20_000 + b"\na,b\n")


def test_a_misspelt_column_is_reported(read):
    with pytest.raises(InputError, match=r"--field-column names 'Chanel'.*'Created'"):
        read(PLAIN.encode(), field_column=["Chanel"])


def test_a_file_with_no_header_is_refused_without_repeating_its_text(read):
    with pytest.raises(InputError) as error:
        read(b"My secret card is lost,cards\nAnother one is too,cards\n")
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,one, two,cards", "4 cells, expected 3"),
        ("2,one", "2 cells, expected 3"),
        ('2,"one" two,cards', "quote"),
        ("3.6E+11,one,cards", "rounded"),
    ],
)
def test_a_damaged_row_is_rejected_rather_than_misread(read, row, cause):
    _, bad, last = read(f'Id,Text,Queue\n1,"a\nb",cards\n{row}\n3,c,cards\n'.encode())
    assert cause in bad["reason"]
    assert bad["source"].endswith("tickets.csv line 4")
    assert last.place.endswith("line 5")


def test_an_unclosed_quote_names_the_lines_that_it_swallowed(read):
    _, bad = read(b'Id,Text,Queue\n1,a,cards\n2,"b,cards\n3,c,cards\n')
    assert "lines 3 to 4 were not read" in bad["reason"]


def test_tabs_need_no_quoting(read):
    [event] = read(b'Text\tQueue\n"Declined" it says\tcards\n')
    assert unpack(event.content)["text"] == '"Declined" it says'


def test_a_sheet_of_labels_and_deletes_needs_no_text(read):
    label, delete = read(b"Id,Queue,deleted\n1,cards,FALSE\n2,,TRUE\n")
    assert (label.content, label.label, label.deleted, delete.deleted) == (
        None,
        "cards",
        False,
        True,
    )


@pytest.mark.parametrize("component", ["Component/s", "Components"])
def test_a_jira_export_with_repeated_headers_is_read(read, component):
    data = (
        f"\ufeffSummary,Issue id,Issue key,Issue Type,Created,"
        f"{component},{component},Labels,Labels\n"
        "Card lost,10001,HELP-1,Bug,05/Mar/26 9:00 AM,cards,,a,b\n"
        "Both,10002,HELP-2,Bug,05/Mar/26 9:00 AM,cards,billing,,\n"
    ).encode()
    event, both = read(data, format="jira", mode=Mode.ROUTE)
    assert (event.id, event.label, event.created_at) == ("HELP-1", "cards", EXPECTED[0][3])
    assert unpack(event.content)["fields"] == {"type": "Bug"}
    assert (event.aliases, both.id, both.label) == (("10001",), "HELP-2", None)


def test_a_servicenow_export_prefers_the_assignment_group(read):
    data = b"number,short_description,category,assignment_group\nINC1,No mail,software,email\n"
    assert read(data, format="servicenow")[0].label == "email"


def test_a_workbooks_tickets_are_found_among_its_sheets_and_below_a_title(read):
    rows = [[], [None, "Report"], *([None, *row] for row in [HEADER, *CELLS])]
    events = read(workbook(Notes=[["Summary"], ["Fine"]], Tickets=rows), "book.xlsx")
    assert summary(events) == EXPECTED
    assert events[0].place.endswith("book.xlsx row 4")


def test_two_sheets_of_tickets_need_a_choice(read):
    data = workbook(March=[HEADER, CELLS[0]], April=[HEADER, CELLS[1]])
    with pytest.raises(InputError, match=r"'March', 'April'.*--sheet"):
        read(data, "book.xlsx")
    assert summary(read(data, "book.xlsx", sheet="April")) == EXPECTED[1:]


def test_a_stray_cell_far_away_is_refused_before_memory_is_spent_on_it(read):
    data = workbook(Tickets=[HEADER, *[[]] * 10_000, [None] * 10_000 + ["stray"]])
    with pytest.raises(InputError, match="stray cells"):
        read(data, "book.xlsx")


def test_parquet_keeps_its_types_and_nesting(read):
    typed = {"id": Decimal(1), "text": b"Card", "fields": {"n": 2}, "label": ["cards"]}
    [event] = read(FORMATS["parquet"]([typed]), "typed.parquet")
    assert (event.id, event.label, unpack(event.content)["fields"]) == ("1", "cards", {"n": "2"})
    issues = FORMATS["parquet"]([helpdesks.jira_api("created", "cards")])
    [event] = read(issues, "issues.parquet", format="jira")
    assert (event.label, unpack(event.content)["text"]) == ("cards", helpdesks.TEXT)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"\xd0\xcf\x11\xe0rest", "save it as xlsx"), (b"PK\x03\x04rest", "zip archive")],
)
def test_a_format_that_is_not_read_is_named(read, data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


UNKNOWN_HEADER = "Received,Product,Narrative,Region\n"


@pytest.mark.parametrize("above", ["", "Complaints,,,\n,,,\n", "Complaints\nRegion:,all\n\n"])
@pytest.mark.parametrize(
    "rows",
    [
        "2026-03-01,Loans,Secret one,CA\n2026-03-02,Cards,Secret two,ID\n",
        "March,Loans,Secret one,CA\nMarch,Message,Secret two,ID\nMay,Loans,Secret three,NY\n",
        '2026-03-01,Loans,"Secret; message; subject; fax",CA\n2026-03-02,Cards,Secret two,NY\n',
        '2026-03-01,Loans,"Secret\n\nDescription\nSubject, Text\nmore",CA\n',
    ],
    ids=["state", "two-words", "semicolons", "lines"],
)
def test_a_row_of_data_is_not_taken_for_a_header_of_unknown_names(read, above, rows):
    data = (above + UNKNOWN_HEADER + rows).encode()
    with pytest.raises(InputError, match="are 'Received', 'Product', 'Narrative', 'Region'"):
        read(data)
    events = read(data, text_column="Narrative", label_column="Product")
    assert events[0].label == "Loans"


def test_a_single_column_needs_no_quotes(read):
    events = read(b"Text\nHello, my card\nIt is lost, sorry\n", mode=Mode.PREDICT)
    assert [unpack(e.content)["text"] for e in events] == ["Hello, my card", "It is lost, sorry"]


@pytest.mark.parametrize(
    ("header", "created"),
    [
        ("Résumé,Clé de ticket,ID de ticket,Création,Composants,Description", "05/mars/26 9:00 AM"),
        (
            "Zusammenfassung,Vorgangsschlüssel,Vorgangs-ID,Erstellt,Komponente/n,Beschreibung",
            "05/Mär/26 9:00 AM",
        ),
        (
            "Resumen,Clave de incidencia,ID de la incidencia,Creada,Componentes,Descripción",
            "05/mar/26 9:00 a. m.",
        ),
        ("要約,課題キー,課題ID,作成日,コンポーネント,説明", "2026/03/05 9:00 午前"),
    ],
    ids=["fr", "de", "es", "ja"],
)
def test_an_export_is_read_in_the_users_language(read, header, created):
    [event] = read(f"{header}\nLost,HELP-1,10001,{created},cards,Card\n".encode(), format="jira")
    assert summary([event]) == [("HELP-1", "Card", "cards", EXPECTED[0][3])]
    assert (unpack(event.content)["subject"], event.aliases) == ("Lost", ("10001",))


@pytest.mark.parametrize("settings", [{}, {"format": "jira"}])
def test_an_evaluation_lists_the_columns_if_none_holds_the_label(tmp_path, settings):
    (path := tmp_path / "tickets.csv").write_text("Text,Team\nCard,cards\n")
    with pytest.raises(InputError, match=r"--label-column.*'Team'"):
        list(read_rows(path, Settings(**settings)))


def test_the_last_update_orders_labels_but_is_not_their_time_in_an_evaluation(read, tmp_path):
    data = b"Issue key,Summary,Component/s,Updated\nHELP-1,Card,cards,05/Mar/26 9:00 AM\n"
    [event] = read(data, format="jira")
    assert (event.labeled_at, event.local_time) == (EXPECTED[0][3], True)
    for column, expected in ((None, None), ("Updated", EXPECTED[0][3])):
        settings = Settings(format="jira", label_time_column=column)
        [(_, [event])] = read_rows(tmp_path / "tickets.csv", settings)
        assert event.labeled_at == expected
    assert read(data, format="jira", label_time_column="")[0].labeled_at is None


@pytest.mark.parametrize(
    ("name", "columns", "cells", "fields"),
    [
        ("freshdesk", "Source,Product", "No Group,Email,Cards", {"channel", "product"}),
        ("zendesk", "Via,Brand", "-,Mail,Acme", {"channel", "brand"}),
    ],
)
def test_a_helpdesks_sheet_has_its_fields_and_its_word_for_no_queue(
    read, name, columns, cells, fields
):
    [event] = read(f"Id,Subject,Group,{columns}\n1,Card,{cells}\n".encode(), format=name)
    assert (event.label, unpack(event.content)["fields"].keys()) == (None, fields)


def test_a_sheets_status_tells_closed_open_merged_and_deleted_tickets_apart(read):
    data = (
        b"Id,Subject,Group,Status,Tags\n1,a,cards,Solved,vip\n2,b,cards,New,\n"
        b"3,c,cards,Closed,vip closed_by_merge\n4,d,cards,Deleted,\n"
    )
    closed, new, deleted = read(data, mode=Mode.ROUTE, format="zendesk")
    assert (closed.provisional, new.provisional, new.intake) == (False, True, "cards")
    assert (deleted.id, deleted.deleted) == ("4", True)


def test_a_cell_may_list_an_issues_labels(read):
    data = b'Number,Title,Labels\n7,Card,"bug, area/cards"\n'
    assert read(data, format="github", label_prefix="area/")[0].label == "area/cards"


REPEATS = "{},Text,Queue\n555,My card was stolen,cards\n555,Where is the parcel,shipping\n"


def test_a_column_of_numbers_that_repeat_is_not_taken_for_the_id(read, caplog):
    assert len({event.id for event in read(REPEATS.format("Number").encode())}) == 2
    assert "'Number', so it is not used" in caplog.text


def test_an_id_column_that_repeats_is_named(read, caplog):
    assert {event.id for event in read(REPEATS.format("Id").encode())} == {"555"}
    assert "id column 'Id'" in caplog.text


def test_a_map_in_parquet_is_an_object(read):
    fields = pyarrow.array([[("plan", "pro")]], pyarrow.map_(pyarrow.string(), pyarrow.string()))
    customer = pyarrow.StructArray.from_arrays([fields], ["account"])
    table = pyarrow.table({"text": ["Card"], "label": ["cards"], "customer": customer})
    pyarrow.parquet.write_table(table, data := io.BytesIO())
    [event] = read(data.getvalue(), "a.parquet", field_column=["plan=customer.account.plan"])
    assert unpack(event.content)["fields"] == {"plan": "pro"}

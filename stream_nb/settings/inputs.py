"""Settings of reading and mapping input."""

import io
import zoneinfo
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr

from stream_nb.settings.section import Section


def _check_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)
    except LookupError:
        raise ValueError("expected a text encoding, such as cp1252 or utf-16") from None
    return name


def _check_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError("expected a time zone, such as Europe/Paris or UTC") from None
    return name


class MappingSettings(Section):
    """What a record means. A file counts as already read only under the same mapping."""

    format: Literal["events", "zendesk", "jira", "servicenow", "freshdesk", "github", "gitea"] = (
        Field(default="events", description="The helpdesk that the records come from, if any.")
    )
    id_column: str | None = Field(default=None, description="The id's column or JMESPath.")
    id_prefix: str | None = Field(
        default=None, description="Put before every id, to keep this source's apart from another's."
    )
    subject_column: str | None = Field(default=None, description="The subject's column or path.")
    text_column: str | None = Field(default=None, description="The text's column or path.")
    label_column: str | None = Field(default=None, description="The label's column or path.")
    field_column: list[str] = Field(
        default=[], description="A column or path to use as a field, as COLUMN or NAME=COLUMN."
    )
    time_column: str | None = Field(
        default=None, description="The column or path of the time of creation."
    )
    label_time_column: str | None = Field(
        default=None, description="The column or path of the time of labelling."
    )
    actor_column: str | None = Field(
        default=None, description="The column or path of the account that set the label."
    )
    update_when: str | None = Field(
        default=None, description="A JMESPath that is true of an update, which is not routed."
    )
    closed_when: str | None = Field(
        default=None, description="A JMESPath that is true of a closed ticket."
    )
    deleted_when: str | None = Field(
        default=None, description="A JMESPath that is true of a deletion."
    )
    label_prefix: str | None = Field(
        default=None, description="Only labels that start with this name a queue."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        default=None, description="How to read 01/02/2027, where the file does not show it."
    )
    time_zone: Annotated[str, AfterValidator(_check_zone)] | None = Field(
        default=None, description="The zone of times that name none, such as Europe/Paris."
    )


class FileSettings(MappingSettings):
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = Field(
        default=None, description="The encoding of files that are not Unicode, such as cp1252."
    )
    sheet: str | None = Field(default=None, description="The sheet of a workbook to read.")
    max_record_bytes: int = Field(
        default=2**20, ge=1, le=2**30, description="A larger record is rejected."
    )


class InputSettings(FileSettings):
    read_again: bool = Field(
        default=False, description="Apply a file's records even if it was read before."
    )
    schema_registry: str | None = Field(
        default=None, description="The Schema Registry's URL, for Avro and JSON Schema values."
    )
    schema_registry_auth: SecretStr | None = Field(
        default=None, description="USER:PASSWORD for the Schema Registry."
    )
    schema_registry_ca: str | None = Field(
        default=None, description="A CA certificate file for the Schema Registry."
    )

"""Column names and JMESPath expressions, compiled to functions of a record."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from stream_nb.errors import BadRecord, SettingsError

Path = Callable[[Mapping[str, Any]], Any]

_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)


def column(name: str) -> Path:
    return lambda record: record.get(name)


def compile_path(source: str) -> Path:
    """Return the key of this name if a record has one, and otherwise the expression's value.

    >>> compile_path("Issue key")({"Issue key": "A-1"}), compile_path("a[].b")({"a": [{"b": 1}]})
    ('A-1', [1])
    """
    if source.isidentifier():
        return column(source)
    try:
        search = compile_expression(source)
    except SettingsError:
        return column(source)
    return lambda record: record[source] if source in record else search(record)


def compile_expression(source: str) -> Path:
    if _DOTTED.fullmatch(source):
        return _follow(source.split(".")) if "." in source else column(source)
    import jmespath.visitor

    try:
        tree = jmespath.compile(source).parsed
    except ValueError:
        raise SettingsError(f"bad setting: `{source}` is not a JMESPath expression") from None

    evaluate = _compile(tree, jmespath.visitor.TreeInterpreter().visit)

    def search(record: Mapping[str, Any]) -> Any:
        try:
            return evaluate(record)
        except TypeError, ValueError, OverflowError, RecursionError:
            # The library's message would repeat the value.
            raise BadRecord(f"`{source}` cannot be applied to this record's values") from None

    return search


def _compile(node: Any, interpret: Callable[[Any, Any], Any]) -> Path:
    """Evaluate the commonest nodes directly: the library's interpreter is several times slower."""
    kind, value, children = node["type"], node.get("value"), node["children"]
    if kind == "literal":
        return lambda _: value
    if kind == "field":
        return _follow([value])
    if kind == "subexpression" and all(child["type"] == "field" for child in children):
        return _follow([child["value"] for child in children])
    if kind == "not_expression":
        operand = _compile(children[0], interpret)
        return lambda record: _is_false(operand(record))
    if kind in ("or_expression", "and_expression"):
        left, right = (_compile(child, interpret) for child in children)
        goes_on = kind == "or_expression"
        return lambda record: (
            right(record) if _is_false(found := left(record)) == goes_on else found
        )
    if kind == "comparator" and value in ("eq", "ne") and _is_text(children[1]):
        left, text, is_equal = _compile(children[0], interpret), children[1]["value"], value == "eq"
        return lambda record: (left(record) == text) == is_equal
    if kind == "function_expression" and value == "contains" and len(children) == 2:
        items = children[0]["children"]
        if children[0]["type"] == "multi_select_list" and all(
            i["type"] == "literal" for i in items
        ):
            values, sought = [item["value"] for item in items], _compile(children[1], interpret)
            return lambda record: sought(record) in values
    return functools.partial(interpret, node)


def _is_text(node: Any) -> bool:
    return node["type"] == "literal" and isinstance(node["value"], str)


def _is_false(value: Any) -> bool:
    """In JMESPath, the number 0 is true."""
    return not value and type(value) not in (int, float)


def _follow(keys: list[str]) -> Path:
    def follow(value: Any) -> Any:
        try:
            for key in keys:
                if (value := value.get(key)) is None:
                    break
        except AttributeError:
            return None
        return value

    return follow

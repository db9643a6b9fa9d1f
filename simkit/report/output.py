"""Tables as CSV and JSON, and blocks as HTML: a page with its figures, or a notebook's output."""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from simkit._version import __version__
from simkit.core.files import as_text
from simkit.core.formatting import printable
from simkit.core.memory import check_memory
from simkit.report.blocks import Block, Picture

PAGE = "report.html"
_JSON_BYTES_PER_VALUE = 200  # of memory; a little under the 240 that were measured


def csv_text(table: pd.DataFrame) -> str:
    """Format a table as CSV, escaping text that a spreadsheet would run as a formula."""
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        escaped = {v: as_text(v) for v in table[name].unique() if isinstance(v, str) and as_text(v) != v}
        if escaped:
            safe[name] = table[name].replace(escaped)
    return safe.to_csv(index=False, lineterminator="\r\n")


def json_text(tables: Mapping[str, pd.DataFrame]) -> str:
    """Format tables as one JSON object: each is a list of records, with null for a missing value.

    JSON has no infinity, so an infinite value is the text "inf" or "-inf".
    """

    def value(cell: Any) -> Any:
        return None if pd.isna(cell) else str(cell) if cell in (-math.inf, math.inf) else cell

    def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
        return [{name: value(cell) for name, cell in row.items()} for row in table.to_dict("records")]

    cells = sum(table.size for table in tables.values())
    check_memory(
        _JSON_BYTES_PER_VALUE * cells, f"writing {cells:,} values as JSON", "use --out, which writes CSV"
    )
    return json.dumps({name: records(table) for name, table in tables.items()}, indent=1, allow_nan=False)


def table_files(tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    """Format each table as CSV, and return the contents by file name."""
    return {
        f"{name}.csv": csv_text(table).encode(errors="backslashreplace") for name, table in tables.items()
    }


def page_files(title: str, blocks: Sequence[Block]) -> dict[str, bytes]:
    """Render the HTML page, and each figure as PNG and PDF, and return the contents by file name."""
    from simkit.plots.style import rendered

    blocks = [each for block in blocks for each in (block.pages() if isinstance(block, Picture) else [block])]
    files: dict[str, bytes] = {}
    for picture in (block for block in blocks if isinstance(block, Picture)):
        files |= {f"figures/{picture.name}.{kind}": each for kind, each in rendered(picture.draw()).items()}
    page = _html(PAGE, title=title, blocks=blocks, files=files, version=__version__)
    return files | {PAGE: page.encode()}


def notebook_html(blocks: Sequence[Block]) -> str:
    """Render blocks, which include no picture, as the output of a notebook's cell."""
    return _html("notebook.html", blocks=blocks)


def _html(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simkit.report"), autoescape=True, finalize=printable, trim_blocks=True
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template(template).render(**values)

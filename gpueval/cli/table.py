"""A table of predictions in a file, read through DuckDB.

Queries name columns only by their places, so neither a header nor a path ever becomes SQL.
"""

import difflib
import glob
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

try:
    import duckdb
except ImportError as error:
    raise ImportError("Reading tables needs DuckDB: pip install 'gpueval[tables]'.") from error

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",  # nothing spills into the user's folder
}
# Left to guess, DuckDB would read many keys as one column, and an id such as 10-11-12 as a date.
_JSON_AS_WRITTEN = {
    "sample_size": -1,
    "map_inference_threshold": -1,
    "field_appearance_threshold": 0,
    "dateformat": "never %Y",
    "timestampformat": "never %Y",
}
_PARQUET = (".parquet", ".pq")
_TYPED_READERS: dict[str, tuple[str, dict[str, Any]]] = {
    **dict.fromkeys(_PARQUET, ("read_parquet", {})),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), ("read_json", _JSON_AS_WRITTEN)),
}
# Left to guess, DuckDB would drop lines as comments, and zeros from ids.
_AS_WRITTEN = {"header": False, "all_varchar": True, "comment": "", "quote": '"', "escape": '"'}
_GLANCE = 50  # rows, among which a header is looked for
_TOTAL = r"(?i)(grand |sub-? ?)?(totals?|sum)\W*"
_ADVICE = {
    "not utf-8": "It is not UTF-8 text. Pass --encoding latin-1 or --encoding utf-16.",
    "not latin-1": "It is in another encoding, such as Windows-1252. Save it as UTF-8.",
    "compression type": "Unpack it, or compress it with gzip.",
    "sniffing": "Its rows do not split alike. If a title stands above the header, pass --skip-rows "
    "with the number of lines above it; otherwise check the quotes, save it with one kind of "
    "line end, or pass --delimiter.",
}


class Format(NamedTuple):
    """What the reader cannot tell about a text table."""

    delimiter: str | None = None
    decimal: str = "."
    encoding: str = "utf-8"
    skip_rows: int = 0


class Texts(NamedTuple):
    """A column as its distinct texts, sorted, and each row's place among them."""

    distinct: list[str]
    codes: np.ndarray


class TableFile:
    """The header is read at once, and each column only when it is asked for."""

    def __init__(self, path: str, text: Format) -> None:
        if not Path(path).is_file():
            raise ValueError(f"{path} is not a file. Pass a CSV, TSV, Parquet or JSON Lines file.")
        self.path, self.format = path, text
        self._connection = duckdb.connect(config=_SETTINGS)
        self._connection.execute("SET enable_progress_bar = false")
        self._first, self._filled = 0, np.ones(0, bool)
        self._glance: list[tuple] = []
        with self._reading():
            self._relation, self.typed = self._open()
            self._types = [str(kind) for kind in self._relation.types]
            self.header = list(self._relation.columns) if self.typed else self._text_header()
            if "JSON" in self._types:  # a column of mixed kinds, whose words still have quotes
                cells = [f"#{n}" + " ->> '$'" * (t == "JSON") for n, t in enumerate(self._types, 1)]
                self._relation = self._select(cells)
                self._types = [str(kind) for kind in self._relation.types]

    def _open(self) -> tuple[Any, bool]:
        """The rows, and whether the file says which of its cells are numbers."""
        suffix = Path(self.path.lower().removesuffix(".gz")).suffix
        if suffix in (".xlsx", ".xls", ".ods", ".npy", ".feather", ".zip"):
            raise ValueError(f"{self.path} cannot be read. Save it as CSV, Parquet or JSON Lines.")
        text = {"skip": self.format.skip_rows, "encoding": self.format.encoding}
        text |= {"delim": self.format.delimiter} if self.format.delimiter else {}
        reader, options = _TYPED_READERS.get(suffix, ("read_csv", _AS_WRITTEN | text))
        options = {"source": glob.escape(os.path.abspath(self.path)), **options}
        for name, value in options.items():
            self._connection.execute(f"SET VARIABLE given_{name} = ?", [value])
        named = "".join(f", {name} = getvariable('given_{name}')" for name in list(options)[1:])
        call = f"{reader}(getvariable('given_source'), hive_partitioning = false{named})"
        return self._connection.sql(f"FROM {call}"), suffix in _TYPED_READERS

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            said = " ".join(str(error).partition("Possible")[0].split()).partition("Error: ")[2]
            advice = next((text for sign, text in _ADVICE.items() if sign in said), said)
            raise ValueError(f"{self.path} cannot be read. {advice}") from error

    def _text_header(self) -> list[str]:
        rows = self._relation.limit(_GLANCE).fetchall()
        self._glance = [tuple((cell or "").strip() for cell in row) for row in rows]
        self._first = 1 + next((n for n, row in enumerate(self._glance) if any(row)), -1)
        if not self._first:
            raise ValueError(f"{self.path} is empty. It needs a header and rows.")
        return list(self._glance[self._first - 1])

    def matches(self, name: str) -> list[int]:
        """The columns with this very name or, failing that, with it in any case and spacing."""
        exact = [place for place, found in enumerate(self.header) if found == name]
        return exact or [p for p, found in enumerate(self.header) if _loose(found) == _loose(name)]

    def place(self, name: str, flag: str) -> int:
        places = self.matches(name)
        if len(places) > 1:
            raise ValueError(
                f"{flag} names {name!r}, and {self.path} has {len(places)} such columns. Give each "
                "its own name."
            )
        if not places:
            raise ValueError(
                f"{flag} names {name!r}, but {self.path} has no such column. {self._why_not(name)}"
            )
        if re.search(r"[\]]$|^(STRUCT|MAP)", self._types[places[0]]):
            raise ValueError(
                f"{flag} names {name!r}, which holds several values in each row. Save a column for "
                "each, and pass a model as NAME=A,B,C."
            )
        return places[0]

    def _why_not(self, name: str) -> str:
        word = re.compile(rf"(^|[,;|\t])[\s\"]*{re.escape(name)}[\s\"]*([,;|\t]|$)", re.IGNORECASE)
        below = next((n for n, row in enumerate(self._glance) if any(map(word.search, row))), None)
        if below is not None and below >= self._first:
            lines = self.format.skip_rows + below
            return f"A title stands above the header. Pass --skip-rows {lines}, to skip its lines."
        if below is not None and len(self.header) == 1:
            return f"Its rows have different numbers of cells. {self._odd_line()}"
        known = {_loose(found): found for found in self.header}
        nearest = difflib.get_close_matches(_loose(name), known, n=5, cutoff=0)
        return f"The nearest are {', '.join(repr(known[found]) for found in nearest)}."

    def _odd_line(self) -> str:
        """Of a text whose lines DuckDB has left whole, since they do not split alike."""
        mark = ord(max(",;|\t", key=self.header[0].count))
        cells = f"len(string_split(regexp_replace(#1, '\"[^\"]*\"', '', 'g'), chr({mark})))"
        with self._reading():
            counts = self._select([f"coalesce({cells}, 0)"]).fetchnumpy()["c0"]
        expected = counts[self._first - 1]
        odd = np.flatnonzero((counts != expected) & (counts > 0))
        if not len(odd):
            return (
                "Check that each quote is closed, and doubled within a cell; or pass --delimiter."
            )
        if (counts[self._first :] == expected + 1).all():
            return (
                "Each row has one more than the header, as when R writes row names. Save it with "
                "row.names = FALSE, or give that column a header."
            )
        return (
            f"Line {self.format.skip_rows + odd[0] + 1} has {counts[odd[0]]}, and the header has "
            f"{expected}. Delete that line, or put quotes around a cell that holds the delimiter."
        )

    def choose_rows(self, places: Sequence[int]) -> None:
        """Leaves out the rows that are empty in every column, and refuses a row of totals."""
        everywhere = range(len(self.header))
        filled, total = self._scan(sorted({0, *places}))
        if not filled.all():
            filled, total = self._scan(everywhere)
        self._filled = filled
        if not filled.any():
            raise ValueError(f"{self.path} has a header, and no rows below it.")
        rows = np.flatnonzero(total[filled])
        # A class or a slice may be called "total" too, but it would not stand only at the end.
        if len(rows) == 1 and rows[0] >= np.count_nonzero(filled) - 2:
            place = next(p for p in everywhere if re.fullmatch(_TOTAL, self.cell(p, rows[0])))
            raise self.refusal(place, rows[0], "so it is a row of totals. Delete that row.")

    def _scan(self, places: Sequence[int]) -> list[np.ndarray]:
        texts = [_text(place) for place in places if self._types[place] == "VARCHAR"]
        others = [f"#{p + 1} IS NOT NULL" for p in places if self._types[p] != "VARCHAR"]
        first = f"coalesce({', '.join([*texts, repr('')])})"
        filled = " OR ".join([f"{first} != ''", *others])
        return self._fetch([filled, f"regexp_full_match({first}, '{_TOTAL}')"])

    def _select(self, expressions: Sequence[str]) -> Any:
        return self._relation.project(", ".join(f"{e} AS c{n}" for n, e in enumerate(expressions)))

    def _fetch(self, expressions: Sequence[str]) -> list[np.ndarray]:
        with self._reading():
            columns = self._select(expressions).fetchnumpy().values()
        return [column[self._first :] for column in columns]

    def _of_filled_rows(self, column: np.ndarray) -> np.ndarray:
        return column if self._filled.all() else column[self._filled]

    def numbers(self, places: Sequence[int]) -> dict[int, np.ndarray]:
        """Floats, with NaN where a cell is not a number. True and false are 1 and 0."""
        expressions = []
        for place in places:
            kind, cell = "FLOAT" if self._types[place] == "FLOAT" else "DOUBLE", f"#{place + 1}"
            if self._types[place] == "VARCHAR":
                # Under a decimal comma, 1.234 may be a thousand: swapping makes it no number.
                cell = f"translate({cell}, ',.', '.,')" if self.format.decimal == "," else cell
                word = f"CASE lower({_text(place)}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
                typed = f"replace(trim({cell}), chr(8722), '-')"  # the minus sign
                cell = f"coalesce(TRY_CAST({cell} AS DOUBLE), TRY_CAST({typed} AS DOUBLE), {word})"
            expressions.append(f"coalesce(TRY_CAST({cell} AS {kind}), 'NaN'::{kind})")
        columns = map(self._of_filled_rows, self._fetch(expressions) if places else ())
        return dict(zip(places, columns, strict=True))

    def texts(self, places: Sequence[int]) -> dict[int, Texts]:
        """Cells without the spaces around them. An empty one is refused."""
        if not places:
            return {}
        run, columns = self._connection.execute, {}
        with self._reading():
            # An accented letter may be saved as one character or as two, which look the same.
            cells = [f"coalesce(nfc_normalize({_text(place)}), '')" for place in places]
            self._select(cells).create("cells")
            for number, place in enumerate(places):
                run(f"CREATE TYPE word AS ENUM (SELECT DISTINCT c{number} FROM cells ORDER BY 1)")
                (words,) = run("SELECT enum_range(NULL::word)").fetchall()[0]
                codes = run(f"SELECT enum_code(c{number}::word) AS c FROM cells").fetchnumpy()["c"]
                run("DROP TYPE word")
                columns[place] = _used(words, self._of_filled_rows(codes[self._first :]))
            run("DROP TABLE cells")
        for place, (words, codes) in columns.items():
            if not words[0]:
                raise self.refusal(place, codes.argmin(), "")
            nans = [n for n, word in enumerate(words) if word in ("nan", "-nan")]
            if nans and self._types[place] in ("FLOAT", "DOUBLE"):
                reason = "a missing value. Fill it in, or delete that row."
                raise self.refusal(place, np.isin(codes, nans).argmax(), reason)
        return columns

    def categories(self, place: int) -> list[str]:
        """Those of an ordered categorical in Parquet, from lowest to highest; otherwise none."""
        if not (self.path.lower().endswith(_PARQUET) and self.is_text(place)):
            return []
        from pyarrow.parquet import ParquetFile  # DuckDB reads them as plain text

        with ParquetFile(os.path.abspath(self.path)) as file:
            field = file.schema_arrow.field(place)
            if not getattr(field.type, "ordered", False):
                return []
            words = file.read([field.name]).column(0).combine_chunks().dictionary.to_pylist()
        return list(dict.fromkeys(unicodedata.normalize("NFC", word).strip() for word in words))

    def is_text(self, place: int) -> bool:
        """Whether the file itself says that the column is text."""
        return self.typed and self._types[place] == "VARCHAR"

    def row_number(self, row: Any) -> int:
        """Counted from 1, below the header."""
        return int(np.flatnonzero(self._filled)[row]) + 1

    def cell(self, place: int, row: Any) -> str:
        offset = self._first + self.row_number(row) - 1
        with self._reading():
            return self._select([_text(place)]).limit(1, offset).fetchall()[0][0] or ""

    def where(self, place: int, row: Any) -> str:
        return f"In {self.path}, row {self.row_number(row)} of column {self.header[place]!r}"

    def refusal(self, place: int, row: Any, reason: str) -> ValueError:
        value = self.cell(place, row)
        if not value:
            return ValueError(f"{self.where(place, row)} is empty. Fill it in, or delete that row.")
        return ValueError(f"{self.where(place, row)} is {value!r:.80}, {reason}")


def _loose(name: str) -> str:
    return " ".join(name.split()).casefold()


def _text(place: int) -> str:
    """A cell's text, or NULL if it is blank."""
    return f"nullif(trim(CAST(#{place + 1} AS VARCHAR)), '')"


def _used(words: list[str], codes: np.ndarray) -> Texts:
    """Without the words that stood only in the header or in empty rows."""
    used = np.zeros(len(words), bool)
    used[codes] = True
    places = (np.cumsum(used) - 1).astype(codes.dtype)
    return Texts([word for word, kept in zip(words, used, strict=True) if kept], places[codes])

"""Rewrites duckdb.tsv with DuckDB's answers. Needs: pip install duckdb pytz

To add a case, add a line that holds only its expression. A line's other cells are the type, and the
result for each row of rows.json (just one, if all are alike). "!" is a row that fails.
"""

import decimal
import json
import math
import pathlib
import re

import duckdb

HERE = pathlib.Path(__file__).parent
COLUMNS = dict(i="bigint", j="bigint", x="double", y="double", s="varchar", t="varchar", n="varchar",
               p="boolean", q="boolean", ts="timestamptz", l="varchar[]", k="bigint[]", d="decimal(18,2)", e="decimal(18,3)",
               dt="date", tu="timestamptz", doc="json")
TYPES = {"INTEGER": "int", "BIGINT": "int", "DOUBLE": "float", "VARCHAR": "string", "BOOLEAN": "bool",
         "TIMESTAMP": "time", "TIMESTAMP WITH TIME ZONE": "time", '"NULL"': "any",
         "TINYINT": "int", "SMALLINT": "int", "UBIGINT": "int", "HUGEINT": "int", "UTINYINT": "int", "TIMESTAMP_NS": "time",
         "DATE": "date", "INTERVAL": "interval", "JSON": "json"}
CASTS = dict(int="bigint", float="double", time="timestamptz", timestamp="timestamptz")


def to_sql(expression):
    """Spells out the types of Weir's casts and number literals."""
    decimals = re.search(r"\b[de]\b", re.sub("'.*?'", "", expression))  # next to which a literal is a decimal too
    pieces = re.sub(r"list\((\w+)\)", r"\1[]", expression).split("'")
    for k in range(0, len(pieces), 2):
        piece = re.sub(r"decimal\((\d+)\)", r"decimal(18,\1)", pieces[k])
        if not decimals:
            piece = re.sub(r"(?<![\w.])(\d*\.\d+(e[-+]?\d+)?|\d+e[-+]?\d+)", r"cast('\1' as double)", piece)
        pieces[k] = re.sub(r"\b(int|float|time|timestamp)\b(?! zone| with)", lambda m: CASTS[m[1]], piece)
    return "'".join(pieces)


def type_name(sql_type):
    if sql_type.endswith("[]"):
        item = type_name(sql_type[:-2])
        return item if item == "any" else f"list({item})"
    scale = re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", sql_type)
    return f"decimal({scale[1]})" if scale else TYPES[sql_type]


def answer(db, sql, kind, row):
    shown = f"epoch_us({sql})" if kind == "time" else sql
    if re.search("date|interval|json", kind):
        shown = f"cast({sql} as varchar{'[]' if 'list' in kind else ''})"
    try:
        (value,) = db.execute(f"select {shown} from (select * from rows where rowid = {row})").fetchone()
    except duckdb.Error as error:
        return "null" if "division by zero" in str(error).lower() else "!"  # Weir's own rule
    if kind == "float" and value is not None and not math.isfinite(value):
        return "!"
    if kind == "int" and value is not None and not -2**63 <= value < 2**63:
        return "!"
    if isinstance(value, decimal.Decimal):
        return f"{value:f}"
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def main():
    db = duckdb.connect()
    db.execute("set timezone = 'America/New_York'; set ieee_floating_point_ops = false")
    db.execute(f"create table rows ({', '.join(f'{name} {kind}' for name, kind in COLUMNS.items())})")
    rows = json.loads((HERE / "rows.json").read_text())
    db.executemany(f"insert into rows values ({', '.join('?' * len(COLUMNS))})",
                   [[row[name] for name in COLUMNS] for row in rows])
    lines = [f"# Answers of DuckDB {duckdb.__version__} in America/New_York; see regenerate.py."]
    for line in (HERE / "duckdb.tsv").read_text().splitlines():
        expression = line.split("\t")[0]
        if expression.startswith("#"):
            continue
        sql = to_sql(expression)
        kind = type_name(str(db.execute(f"describe select {sql} from rows").fetchone()[1]))
        answers = [answer(db, sql, kind, row) for row in range(len(rows))]
        lines.append("\t".join([expression, kind, *(answers if len(set(answers)) > 1 else answers[:1])]))
    (HERE / "duckdb.tsv").write_text("\n".join(lines) + "\n")


main()

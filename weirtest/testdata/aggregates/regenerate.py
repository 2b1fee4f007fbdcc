"""Rewrites duckdb.tsv with DuckDB's answers. Needs: pip install duckdb pytz

To add a case, add a line that holds only its expression. A line's other cells are the results, as JSON, for each group
g of rows.csv. Weir gives null where DuckDB divides by zero, so NaN is written as null.
"""

import datetime
import decimal
import json
import math
import pathlib

import duckdb

HERE = pathlib.Path(__file__).parent
COLUMNS = dict(g="bigint", ts="timestamptz", id="bigint", i="bigint", x="double", d="decimal(18,2)", s="varchar", p="boolean")


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, datetime.datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%S.%f").rstrip("0").rstrip(".") + "Z"
    if isinstance(value, decimal.Decimal):
        return float(value)
    return None if isinstance(value, float) and math.isnan(value) else value


db = duckdb.connect()
db.sql("set timezone = 'UTC'; set threads = 1; pragma disable_optimizer")  # which would break mode's ties in another way
db.sql(f"create table t as from read_csv('{HERE / 'rows.csv'}', header = false, columns = {COLUMNS})")
lines = []
for line in (HERE / "duckdb.tsv").read_text().splitlines():
    expression = line.split("\t")[0]
    results = db.sql(f"select {expression} from t group by g order by g").fetchall()
    lines.append("\t".join([expression] + [json.dumps(plain(result), separators=(",", ":")) for result, in results]))
(HERE / "duckdb.tsv").write_text("\n".join(lines) + "\n")

"""Reads a Case from each line of standard input, and writes DuckDB's Answer."""
import json
import sys

import duckdb

SOURCE = '{"id":"bigint","ts":"timestamptz","k":"varchar","n":"bigint","expires":"timestamptz","tags":["varchar"]}'
TABLE = '{"k":"varchar","label":"varchar","w":"bigint"}'


def load(name, shape, rows):
    text = "[" + ",".join(rows) + "]"
    db.execute(f"create or replace table {name} as select unnest(from_json('{text}', '[{shape}]'), max_depth := 2)")


loaded = None
for line in sys.stdin:
    case = json.loads(line)
    records = case["Records"] or []
    if loaded is None:
        db = duckdb.connect(config={"threads": 1})
    if loaded != (records, case["Table"], case["Zone"]):
        loaded = (records, case["Table"], case["Zone"])
        db.execute(f"set timezone = '{case['Zone']}'")
        for number, name in enumerate("ab"):
            load(name, SOURCE, [r["Value"] for r in records if r["Source"] == number])
        load("t", TABLE, case["Table"])
    try:
        rows = [row for row, in db.execute(f"select to_json(result) from ({case['DuckDB']}) result").fetchall()]
        columns = list(json.loads(rows[0])) if rows else db.sql(f"from ({case['DuckDB']})").columns
        answer = {"Columns": columns, "Rows": rows}
    except duckdb.Error as error:
        answer, loaded = {"Error": str(error)}, None
    print(json.dumps(answer), flush=True)

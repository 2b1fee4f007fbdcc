"""Reads a Case from each line of standard input, and writes DuckDB's Answer."""
import json
import re
import sys

import duckdb

SOURCE = '{"id":"bigint","ts":"timestamptz","k":"varchar","n":"bigint","expires":"timestamptz","tags":["varchar"]}'
TABLE = '{"k":"varchar","label":"varchar","w":"bigint"}'


def once(name, statement):
    """Skips a statement that was the last one under its name."""
    if done.get(name) != statement:
        db.execute(statement)
        done[name] = statement


def load(name, shape, rows):
    text = "[" + ",".join(rows) + "]"
    once(name, f"create or replace table {name} as select unnest(from_json('{text}', '[{shape}]'), max_depth := 2)")


done = {}
for line in sys.stdin:
    case = json.loads(line)
    if not done:
        db = duckdb.connect(config={"threads": 1})
    once("zone", f"set timezone = '{case['Zone']}'")
    for number, name in enumerate("ab"):
        if re.search(rf"(?<!')\b{name}\b", case["DuckDB"]):
            load(name, SOURCE, [r["Value"] for r in case["Records"] or [] if r["Source"] == number])
    load("t", TABLE, case["Table"])
    try:
        rows = [row for row, in db.execute(f"select to_json(result) from ({case['DuckDB']}) result").fetchall()]
        columns = list(json.loads(rows[0])) if rows else db.sql(f"from ({case['DuckDB']})").columns
        answer = {"Columns": columns, "Rows": rows}
    except duckdb.Error as error:
        answer, done = {"Error": str(error)}, {}
    print(json.dumps(answer), flush=True)

"""Writes ORC files with pyorc and pyarrow, and their rows as JSON lines worked out from the Python values.

    pip install pyorc pyarrow tzdata && python regenerate.py [ROWS [SEED]]
"""
import base64
import datetime as dt
import decimal
import gzip
import json
import random
import sys
import zoneinfo

import pyarrow as pa
import pyarrow.orc
import pyorc

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 300
rng = random.Random(int(sys.argv[2]) if len(sys.argv) > 2 else 1)
decimal.getcontext().prec = 60
UTC = dt.timezone.utc


def runs():
    """Yields numbers in stretches that call for each of the encodings."""
    while True:
        base, count, width = rng.randrange(-1000, 1000), rng.randrange(3, max(60, ROWS // 20)), rng.randrange(1, 63)
        yield from rng.choice([
            lambda: [base] * rng.randrange(3, 12),
            lambda: [base + i * (width - 30) for i in range(count)],
            lambda: sorted((rng.randrange(2**width) for _ in range(count)), reverse=base < 0),
            lambda: [rng.randrange(-2**width, 2**width) for _ in range(count // 4)] + [-2**63, 2**63 - 1],
            lambda: [0] * 10 + [base + (2**width if i == count else rng.randrange(16)) for i in range(count + 30)] + [0] * 10,
        ])()


def wall():
    year = rng.choice([1901, 1969, 2014, 2024, 2200])
    # The format cannot hold a fraction of the last second of 1969.
    return dt.datetime(year, rng.choice([1, 7]), 15, rng.randrange(24), 0, 1, rng.choice([0, 1, 1000, 250_000, 999_999]))


def sometimes(make, share=0.8):
    return lambda: make() if rng.random() < share else None


word = sometimes(lambda: rng.choice(["", "tea", "Zoë", 'a"b\n']))
small = sometimes(lambda: rng.randrange(-128, 128))
COLUMNS = {
    "n": ("bigint", pa.int64(), runs().__next__),
    "flag": ("boolean", pa.bool_(), sometimes(lambda: rng.random() < 0.9)),
    "tiny": ("tinyint", pa.int8(), small),
    "short": ("smallint", pa.int16(), small),
    "single": ("float", pa.float32(), sometimes(lambda: rng.choice([0.5, -3.25, float("nan")]), 0.3)),
    "real": ("double", pa.float64(), sometimes(lambda: rng.choice([0.1, 1e300, -2.5]), 0.3)),
    "word": ("string", pa.string(), word),
    "text": ("varchar(3000)", pa.string(), sometimes(lambda: str(rng.random())[:6] * rng.choice([1, 1, 1, 20]), 0.3)),
    "data": ("binary", pa.binary(), sometimes(lambda: rng.randbytes(rng.randrange(3)), 0.3)),
    "price": ("decimal(12,2)", pa.decimal128(12, 2), sometimes(lambda: decimal.Decimal(rng.randrange(-999, 999) * rng.choice([1, 100])).scaleb(-2))),
    "huge": ("decimal(38,6)", pa.decimal128(38, 6), sometimes(lambda: decimal.Decimal(rng.randrange(-10**38 + 1, 10**38) >> rng.randrange(120)).scaleb(-6), 0.2)),
    "day": ("date", pa.date32(), sometimes(lambda: rng.choice([dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(2026, 3, 1)]))),
    "wall": ("timestamp", pa.timestamp("us"), sometimes(wall, 0.4)),
    "at": ("timestamp with local time zone", pa.timestamp("us", "UTC"), sometimes(lambda: wall().replace(tzinfo=UTC), 0.4)),
    "tags": ("array<string>", pa.list_(pa.string()), sometimes(lambda: [word() for _ in range(rng.randrange(3))])),
    "counts": ("map<int,int>", pa.map_(pa.int32(), pa.int32()), sometimes(lambda: {i: small() for i in range(rng.randrange(3))}, 0.3)),
    "buyer": ("struct<name:string,sizes:array<int>>", pa.struct(dict(name=pa.string(), sizes=pa.list_(pa.int32()))),
              sometimes(lambda: dict(name=word(), sizes=sometimes(lambda: [small()])()), 0.4)),
    "nothing": ("string", pa.string(), lambda: None),
}
rows = [{name: make() for name, (_, _, make) in COLUMNS.items()} for _ in range(ROWS)]


def as_json(v):
    if isinstance(v, dict):
        return "{" + ",".join(json.dumps(str(k)) + ":" + as_json(item) for k, item in v.items()) + "}"
    if isinstance(v, list):
        return "[" + ",".join(map(as_json, v)) + "]"
    if isinstance(v, decimal.Decimal):
        return f"{v:f}"
    if isinstance(v, dt.datetime):
        v = v.strftime("%Y-%m-%dT%H:%M:%S.%f").rstrip("0").rstrip(".") + ("Z" if v.tzinfo else "")
    elif isinstance(v, dt.date):
        v = v.isoformat()
    elif isinstance(v, bytes):
        v = base64.b64encode(v).decode()
    return json.dumps(None if v != v else v, ensure_ascii=False)


def expect(name, rows):
    with open(name + ".jsonl.gz", "wb") as out:
        out.write(gzip.compress("".join(as_json(row) + "\n" for row in rows).encode(), mtime=0))


def with_pyorc(name, schema, rows, **options):
    with open(name + ".orc", "wb") as out, pyorc.Writer(out, schema, struct_repr=pyorc.StructRepr.DICT, **options) as writer:
        writer.writerows(rows)


expect("all", rows)
table = pa.Table.from_pylist(rows, pa.schema({name: t for name, (_, t, _) in COLUMNS.items()}))
pa.orc.write_table(table, "all-v11-snappy.orc", file_version="0.11", compression="snappy", dictionary_key_size_threshold=0.5)
pa.orc.write_table(table, "all-lz4.orc", compression="lz4", compression_strategy="compression")
schema = "struct<" + ",".join(f"{name}:{t}" for name, (t, _, _) in COLUMNS.items()) + ">"
for name, zone, options in [
    ("all-plain", "UTC", dict(compression=pyorc.CompressionKind.NONE, dict_key_size_threshold=0.5)),
    ("all-zlib-new-york", "America/New_York", dict(compression_block_size=128, memory_block_size=64, compression_strategy=pyorc.CompressionStrategy.COMPRESSION)),
    ("all-zstd-stripes", "UTC", dict(compression=pyorc.CompressionKind.ZSTD, batch_size=ROWS // 3, stripe_size=1, dict_key_size_threshold=1)),
]:
    zone = zoneinfo.ZoneInfo(zone)
    with_pyorc(name, schema, [dict(row, wall=row["wall"] and row["wall"].replace(tzinfo=zone)) for row in rows], timezone=zone, **options)

mixed = [dict(v=v) for v in [1, "a", None, 2]]
expect("union", mixed)
with_pyorc("union", "struct<v:uniontype<int,string>>", mixed)
expect("bare", [dict(value=1), dict(value=None)])
with_pyorc("bare", "int", [1, None])
expect("empty", [])
with_pyorc("empty", "struct<v:int>", [])

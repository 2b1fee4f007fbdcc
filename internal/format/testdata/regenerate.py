"""Writes the fixtures with clients that share no code with Weir.

    pip install 'confluent-kafka[avro,protobuf,json,schemaregistry]' grpcio-tools pyarrow cramjam backports.zstd
"""
import datetime as dt, decimal, json, os, sys, tempfile, uuid

import confluent_kafka.schema_registry as sr
import fastavro, grpc_tools.protoc, pyarrow as pa, pyarrow.parquet as pq
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.common.protobuf import decimal_to_protobuf
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

os.chdir(os.path.dirname(os.path.abspath(__file__)))
D, placed = decimal.Decimal, dt.datetime(2026, 3, 1, 10, 0, 0, 250000, dt.timezone.utc)
client, records = sr.SchemaRegistryClient.new_client({"url": "mock://"}), {}


def write(name, serializer, value):
    records[name] = serializer(value, SerializationContext(name.split()[0], MessageField.VALUE)).hex()


def record(name, *fields):
    return {"type": "record", "name": name, "namespace": "shop", "fields": [dict(zip(["name", "type", "aliases"], f)) for f in fields]}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


buyer = record("Buyer", ("name", "string"), ("age", ["null", "int"]), ("friend", ["null", "Buyer"]))
first = record(
    "Order", ("id", "int"), ("placed_at", logical("long", "timestamp-micros")), ("price", logical("bytes", "decimal", precision=30, scale=2)),
    ("buyer", [buyer, "null"]), ("state", {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}),
    ("tags", {"type": "array", "items": "string"}), ("counts", {"type": "map", "values": "long"}),
    ("payment", ["null", "string", "long"]), ("weight", "float"), ("day", logical("int", "date")),
    ("wall", logical("long", "local-timestamp-millis")), ("token", "bytes"), ("gift", "boolean"), ("key", logical("string", "uuid")))
full = dict(id=7, placed_at=placed, price=D("-12.50"), buyer=dict(name="Zoë", age=30, friend=dict(name="Al", age=None, friend=None)),
            state="PAID", tags=["a", "b"], counts={"x": 1, "y": 2}, payment=99, weight=0.1, day=placed.date(),
            wall=placed.replace(tzinfo=None), token=b"\xff\x00", gift=True, key=uuid.UUID(int=1))
bare = dict(full, id=-1, price=D("0.05"), buyer=None, state="NEW", tags=[], counts={}, payment=None, gift=False)
for name, value in [("full", full), ("bare", bare), ("dear", dict(bare, price=D("1e20")))]:
    write("avro " + name, AvroSerializer(client, json.dumps(first)), value)

client.register_schema("buyer", sr.Schema(json.dumps(buyer), "AVRO"))
second = record("Order", ("added", "double"), ("buyer", "shop.Buyer"), ("number", "long", ["id"]), ("placed_at", logical("long", "timestamp-millis")))
write("avro evolved", AvroSerializer(client, sr.Schema(json.dumps(second), "AVRO", [sr.SchemaReference("shop.Buyer", "buyer", 1)])),
      dict(added=1.5, buyer=full["buyer"], number=2**40, placed_at=placed))
write("json full", JSONSerializer('{"title": "Order", "type": "object"}', client), {"id": 7})

with tempfile.TemporaryDirectory() as out:
    site = os.path.dirname(os.path.dirname(sr.__path__[0]))
    os.makedirs(out + "/confluent/type")
    open(out + "/confluent/type/decimal.proto", "w").write(
        'syntax = "proto3"; package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }')
    grpc_tools.protoc.main(["", "-Iprotos", "-I" + out, "-I" + site + "/grpc_tools/_proto", "--python_out=" + out, "shop/order.proto", "shop/buyer.proto"])
    sys.path[:0] = [out, sr.__path__[0]]
    from shop.order_pb2 import Order, Ping
order = Order(id=7, placed_at=placed, price=decimal_to_protobuf(D("-12.50"), 2), buyer=dict(name="Zoë", age=0), state=Order.PAID,
              tags=["a", "b"], sizes=[-1, 2], lines=[dict(sku="s", id=-3)], counts={"x": 1}, voucher=2**64 - 1, weight=0.1,
              note=dict(value=""), took=dt.timedelta(seconds=1.5), extra={"k": [1, None, "v"]}, token=b"\xff\x00", gift=True)
for name, value in [("full", order), ("bare", Order()), ("ping", Ping(id=5)), ("line", Order.Line(id=-4))]:
    write("protobuf " + name, ProtobufSerializer(type(value), client), value)

# What an Avro output should be, byte for byte.
types = dict(at=logical("long", "timestamp-micros"), n="long", f="double", s="string", b="boolean",
             d={"type": "array", "items": ["null", logical("bytes", "decimal", precision=19, scale=2)]})
output = dict(record("totals"), namespace="my_job", fields=[dict(name=name, type=["null", t], default=None) for name, t in types.items()])
amounts = [None] + [D(text) for text in "0.00 1.27 1.28 -0.01 -1.29 92233720368547758.07".split()]
for name, value in [("full", dict(at=placed, n=-2**63, f=0.1, s="Zoë", b=True, d=amounts)), ("bare", dict(d=[]))]:
    write("output " + name, AvroSerializer(client, json.dumps(output)), value)

schemas = [client.get_version(subject, version) for subject in sorted(client.get_subjects()) for version in sorted(client.get_versions(subject))]
with open("registry.json", "w") as out:
    json.dump({"schemas": [dict(s.schema.to_dict(), subject=s.subject, version=s.version, id=s.schema_id) for s in schemas], "records": records}, out, indent=1)

for codec in ["null", "deflate", "snappy", "zstandard", "bzip2"]:
    with open(f"orders-{codec}.avro", "wb") as out:
        fastavro.writer(out, first, [full, bare, full], codec, sync_interval=100, sync_marker=b"0123456789abcdef")

rows = [dict(full, counts=[("x", 1), ("y", 2)], big=2**64 - 1, nest=[[1], [], None], lines=[dict(sku="s", sizes=[1, 2]), None], key=full["key"].bytes),
        dict(id=-1, tags=[], nest=[], buyer=dict(name=None)), dict(id=3, price=D("0.05"), tags=[None, "c"])]
table = pa.Table.from_pylist(rows, pa.schema(dict(
    id=pa.int32(), placed_at=pa.timestamp("us", "UTC"), price=pa.decimal128(12, 2), buyer=pa.struct(dict(name=pa.string(), age=pa.int8())),
    tags=pa.list_(pa.string()), counts=pa.map_(pa.string(), pa.int64()), weight=pa.float32(), day=pa.date32(), wall=pa.timestamp("ms"),
    token=pa.binary(), gift=pa.bool_(), big=pa.uint64(), key=pa.uuid(), nest=pa.list_(pa.list_(pa.int64())),
    lines=pa.list_(pa.struct(dict(sku=pa.string(), sizes=pa.list_(pa.int32())))))))
small = dict(store_schema=False, write_statistics=False)
pq.write_table(table, "orders.parquet", row_group_size=2, compression="zstd", data_page_version="2.0", store_decimal_as_integer=True, **small)
pq.write_table(table, "orders-spark.parquet", use_deprecated_int96_timestamps=True, use_compliant_nested_type=False, **small)

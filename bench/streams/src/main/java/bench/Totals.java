package bench;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** A group's mergeable aggregates, stored as varints. */
record Totals(long calls, long bytes, long ms, long minMs, long maxMs, long errors) {
  static final Serde<Totals> SERDE =
      Serdes.serdeFrom(
          (topic, totals) -> totals == null ? null : totals.encode(),
          (topic, bytes) -> bytes == null ? null : decode(ByteBuffer.wrap(bytes)));

  static Totals of(Call call) {
    return new Totals(1, call.bytes, call.ms, call.ms, call.ms, call.error != 0 ? 1 : 0);
  }

  Totals plus(Totals t) {
    return new Totals(
        calls + t.calls, bytes + t.bytes, ms + t.ms,
        Math.min(minMs, t.minMs), Math.max(maxMs, t.maxMs), errors + t.errors);
  }

  void append(StringBuilder to, String column) {
    switch (column) {
      case "calls" -> to.append(calls);
      case "bytes" -> to.append(bytes);
      case "avg_ms" -> to.append((double) ms / calls);
      case "min_ms" -> to.append(minMs);
      case "max_ms" -> to.append(maxMs);
      case "errors" -> to.append(errors);
      default -> throw new IllegalArgumentException("unknown column " + column);
    }
  }

  private byte[] encode() {
    byte[] out = new byte[60];
    int size = 0;
    for (long value : new long[] {calls, bytes, ms, minMs, maxMs, errors}) {
      for (; value >>> 7 != 0; value >>>= 7) {
        out[size++] = (byte) (value | 0x80);
      }
      out[size++] = (byte) value;
    }
    return Arrays.copyOf(out, size);
  }

  private static Totals decode(ByteBuffer in) {
    return new Totals(varint(in), varint(in), varint(in), varint(in), varint(in), varint(in));
  }

  private static long varint(ByteBuffer in) {
    long value = 0;
    for (int shift = 0; ; shift += 7) {
      byte b = in.get();
      value |= (b & 0x7fL) << shift;
      if (b >= 0) {
        return value;
      }
    }
  }
}

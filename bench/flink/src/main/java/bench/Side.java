package bench;

import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.ScalarFunction;

/** The side input of q13, as an array. Flink cannot look rows up in a file, and a join would store every bid. */
public final class Side extends ScalarFunction {
  private static final StringData[] VALUES = new StringData[100];

  static {
    for (int key = 0; key < VALUES.length; key += 3) {
      VALUES[key] = StringData.fromString("v" + key);
    }
  }

  public @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData eval(Long key) {
    return VALUES[key.intValue()];
  }
}

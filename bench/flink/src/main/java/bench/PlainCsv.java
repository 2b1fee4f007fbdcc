package bench;

import java.util.List;
import java.util.Set;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalTypeRoot;

/**
 * The format 'plain-csv': splits STRING and BIGINT cells at commas, with no copy, quoting or validation. Flink's
 * own 'csv' builds a parser and a tree for each record.
 */
public final class PlainCsv implements DeserializationFormatFactory, DecodingFormat<DeserializationSchema<RowData>> {
  @Override
  public String factoryIdentifier() {
    return "plain-csv";
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }

  @Override
  public ChangelogMode getChangelogMode() {
    return ChangelogMode.insertOnly();
  }

  @Override
  public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(
      DynamicTableFactory.Context context, ReadableConfig options) {
    return this;
  }

  @Override
  public DeserializationSchema<RowData> createRuntimeDecoder(DynamicTableSource.Context context, DataType row) {
    List<DataType> cells = row.getChildren();
    boolean[] isText = new boolean[cells.size()];
    for (int i = 0; i < isText.length; i++) {
      isText[i] = cells.get(i).getLogicalType().is(LogicalTypeRoot.VARCHAR);
    }
    return new Decoder(isText, context.createTypeInformation(row));
  }

  private record Decoder(boolean[] isText, TypeInformation<RowData> getProducedType)
      implements DeserializationSchema<RowData> {
    @Override
    public RowData deserialize(byte[] line) {
      GenericRowData row = new GenericRowData(isText.length);
      for (int cell = 0, at = 0; cell < isText.length; cell++, at++) {
        int start = at;
        long number = 0;
        for (; at < line.length && line[at] != ','; at++) {
          number = number * 10 + line[at] - '0';
        }
        row.setField(cell, isText[cell] ? StringData.fromBytes(line, start, at - start) : number);
      }
      return row;
    }

    @Override
    public boolean isEndOfStream(RowData row) {
      return false;
    }
  }
}

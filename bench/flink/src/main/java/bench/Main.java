package bench;

import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/**
 * Runs a SQL script on a Flink cluster inside this process: Main SCRIPT DONE_FILE OPTION=VALUE...
 *
 * <p>When the last statement's job has committed it creates the file, and stays so that its CPU time can be read.
 */
public final class Main {
  public static void main(String[] arguments) {
    try {
      Configuration options = new Configuration();
      for (int i = 2; i < arguments.length; i++) {
        String[] option = arguments[i].split("=", 2);
        options.setString(option[0], option[1]);
      }
      TableEnvironment tables = TableEnvironment.create(options);
      TableResult last = null;
      for (String statement : Files.readString(Path.of(arguments[0])).split(";\n")) {
        last = tables.executeSql(statement);
      }
      last.await();
      Files.createFile(Path.of(arguments[1]));
      Thread.currentThread().join();
    } catch (Exception e) {
      e.printStackTrace();
      System.exit(1);
    }
  }
}

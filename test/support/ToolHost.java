import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

/**
 * Runs Apache's tools, unchanged, one after another in one JVM, since starting one is nearly all of a run's time.
 * A line on stdin is a main class and its arguments, URL-encoded. The run's output ends, on both streams, with a zero
 * byte and the exit code.
 */
public class ToolHost {
  public static void main(String[] none) throws Exception {
    finishOnExit();
    var lines = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = lines.readLine()) != null; ) {
      var words = Arrays.stream(line.split(" ", -1))
          .map(word -> URLDecoder.decode(word, StandardCharsets.UTF_8))
          .toArray(String[]::new);
      new Thread(() -> finish(run(words[0], Arrays.copyOfRange(words, 1, words.length)))).start();
    }
    Runtime.getRuntime().halt(0);
  }

  /** The tools exit through a class of Kafka's that is made for this, and whose package depends on the version. */
  private static void finishOnExit() throws Exception {
    var loader = ClassLoader.getSystemClassLoader();
    var moved = loader.getResource("org/apache/kafka/common/utils/internals/Exit.class") != null;
    var exit = "org.apache.kafka.common.utils." + (moved ? "internals.Exit" : "Exit");
    var type = Class.forName(exit + "$Procedure");
    var procedure = Proxy.newProxyInstance(loader, new Class<?>[] {type}, (self, method, args) -> {
      finish((int) args[0]);
      // A real exit does not return, and runs no catch or finally block.
      while (true) LockSupport.park();
    });
    Class.forName(exit).getMethod("setExitProcedure", type).invoke(null, procedure);
  }

  private static int run(String mainClass, String[] args) {
    try {
      Class.forName(mainClass).getMethod("main", String[].class).invoke(null, (Object) args);
      return 0;
    } catch (Throwable error) {
      System.err.print("Exception in thread \"main\" ");
      (error instanceof InvocationTargetException ? error.getCause() : error).printStackTrace();
      return 1;
    }
  }

  private static void finish(int code) {
    System.out.print("\0" + code + "\n");
    System.out.flush();
    System.err.print("\0" + code + "\n");
    System.err.flush();
  }
}

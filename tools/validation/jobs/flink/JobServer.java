import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.DeploymentOptions;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.ParameterTool;

/**
 * A Flink client that outlives its jobs, which saves one JVM start per submission. Arguments: CONFIG_DIRECTORY PORT.
 * A request is KEY=VALUE lines: the job's parameters, which begin with "lab.", and Flink's keys. The reply is the job id.
 */
public final class JobServer {
  private JobServer() {}

  private static String submitJob(Configuration configuration) throws Exception {
    configuration.set(DeploymentOptions.TARGET, "remote").set(DeploymentOptions.ATTACHED, false);
    var environment = new StreamExecutionEnvironment(configuration);
    var parameters = ParameterTool.fromMap(configuration.toMap());
    String jobName = parameters.getRequired("lab.job");
    switch (jobName) {
      case "stream" -> StreamJob.buildGraph(environment, parameters);
      case "batch" -> BatchJob.buildGraph(environment, parameters);
      default -> throw new IllegalArgumentException("lab.job must be stream or batch, got " + jobName);
    }
    return environment.executeAsync(jobName).getJobID().toString();
  }

  public static void main(String[] arguments) throws Exception {
    Configuration fileConfiguration = GlobalConfiguration.loadConfiguration(arguments[0]);
    try (var server = new ServerSocket(Integer.parseInt(arguments[1]), 1, InetAddress.getLoopbackAddress())) {
      IO.println("JobServer is listening");
      while (true) {
        try (Socket socket = server.accept()) {
          var configuration = new Configuration(fileConfiguration);
          var request = new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8));
          request.lines().map(line -> line.split("=", 2)).forEach(pair -> configuration.setString(pair[0], pair[1]));
          socket.getOutputStream().write(submitJob(configuration).getBytes(StandardCharsets.UTF_8));
        }
      }
    }
  }
}

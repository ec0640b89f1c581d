import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.HdfsConstants.DatanodeReportType;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.lib.input.FixedLengthInputFormat;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.client.api.YarnClient;

/**
 * Writes the input, submits the job once {@code lab.trace_file} exists, and verifies the output. The driver reads the
 * lines that start with LAB, and enforces the timeouts.
 */
public final class LabClient {
  private static final Path DATA_DIRECTORY = new Path("/lab");
  private static final Path INPUT_DIRECTORY = new Path(DATA_DIRECTORY, "input");
  private static final Path OUTPUT_DIRECTORY = new Path(DATA_DIRECTORY, "output");

  private final JobConf configuration = new JobConf();
  private final PacedJob.Shape shape = PacedJob.Shape.readFrom(configuration);
  private final YarnClient yarn = YarnClient.createYarnClient();
  private final DistributedFileSystem hdfs;

  private LabClient() throws IOException {
    hdfs = (DistributedFileSystem) FileSystem.get(configuration);
    yarn.init(configuration);
    yarn.start();
  }

  public static void main(String[] arguments) throws Exception {
    new LabClient().runJob();
  }

  private static void waitUntil(Callable<Boolean> condition) throws Exception {
    while (!condition.call()) {
      Thread.sleep(500);
    }
  }

  private void runJob() throws Exception {
    waitUntil(this::isClusterIdle);
    hdfs.delete(DATA_DIRECTORY, true);
    IntStream.range(0, shape.mapCount()).parallel().forEach(this::writeInputFile);
    Job job = createJob();
    System.out.println("LAB ready");
    waitUntil(() -> Files.exists(Paths.get(configuration.get("lab.trace_file"))));
    job.submit();
    ApplicationId applicationId = TypeConverter.toYarn(job.getJobID()).getAppId();
    System.out.println("LAB submitted " + applicationId);
    waitUntil(() -> yarn.getApplicationReport(applicationId).getFinishTime() > 0);
    ApplicationReport report = yarn.getApplicationReport(applicationId);
    if (report.getFinalApplicationStatus() == FinalApplicationStatus.SUCCEEDED) {
      verifyOutput();
    }
    System.out.println(
        "LAB ended " + report.getFinalApplicationStatus() + " " + report.getStartTime() + " " + report.getFinishTime());
  }

  /** The master host has a NodeManager but no DataNode. */
  private boolean isClusterIdle() throws Exception {
    int workerCount = configuration.getInt("lab.worker_count", 0);
    List<NodeReport> nodes = yarn.getNodeReports(NodeState.RUNNING);
    return nodes.size() == workerCount + 1
        && nodes.stream().allMatch(node -> node.getNumContainers() == 0)
        && hdfs.getDataNodeStats(DatanodeReportType.LIVE).length == workerCount;
  }

  private void writeInputFile(int mapIndex) {
    try (OutputStream stream = hdfs.create(new Path(INPUT_DIRECTORY, "part-" + mapIndex))) {
      for (int index = 0; index < shape.recordsPerMap(); index++) {
        stream.write(shape.createRecord(mapIndex * shape.recordsPerMap() + index));
      }
    } catch (IOException error) {
      throw new IllegalStateException("cannot write the input of map " + mapIndex, error);
    }
  }

  private Job createJob() throws IOException {
    FixedLengthInputFormat.setRecordLength(configuration, shape.recordBytes());
    Job job = Job.getInstance(configuration, "paced");
    job.setInputFormatClass(FixedLengthInputFormat.class);
    job.setMapperClass(PacedJob.PacedMapper.class);
    job.setMapOutputKeyClass(LongWritable.class);
    job.setMapOutputValueClass(BytesWritable.class);
    job.setReducerClass(PacedJob.PacedReducer.class);
    job.setNumReduceTasks(configuration.getInt("lab.reduce_count", 0));
    job.setOutputFormatClass(PacedJob.RawOutputFormat.class);
    FixedLengthInputFormat.addInputPath(job, INPUT_DIRECTORY);
    PacedJob.RawOutputFormat.setOutputPath(job, OUTPUT_DIRECTORY);
    return job;
  }

  /** Compares each file's CRC, which the DataNodes compute, with that of every record's prefix in order. */
  private void verifyOutput() throws IOException {
    CRC32C expectedCrc = new CRC32C();
    for (int recordId = 0; recordId < shape.countRecords(); recordId++) {
      expectedCrc.update(shape.createRecord(recordId), 0, shape.outputRecordBytes());
    }
    FileStatus[] files = hdfs.globStatus(new Path(OUTPUT_DIRECTORY, "part-*"));
    if (files.length != configuration.getInt("lab.reduce_count", 0)) {
      throw new IOException("expected one output file per reduce, got " + files.length);
    }
    for (FileStatus file : files) {
      if (ByteBuffer.wrap(hdfs.getFileChecksum(file.getPath()).getBytes()).getInt() != (int) expectedCrc.getValue()) {
        throw new IOException("wrong CRC of " + file.getPath());
      }
    }
  }
}

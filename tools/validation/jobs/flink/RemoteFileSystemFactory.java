import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import org.apache.flink.core.fs.BlockLocation;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.FileSystemFactory;
import org.apache.flink.core.fs.Path;

/**
 * The scheme remote://HOST:PORT/PATH. File contents cross TCP to and from storage_server.py, one connection per stream.
 * Metadata operations use the local file system, which all hosts share.
 */
public final class RemoteFileSystemFactory implements FileSystemFactory {
  private static final int BUFFER_BYTES = 1 << 16;

  @Override public String getScheme() { return "remote"; }

  @Override public FileSystem create(URI uri) { return new RemoteFileSystem(uri.resolve("/")); }

  /** The socket has a channel, so Flink's cancellation interrupts its blocking calls. */
  private static Socket sendRequest(String operation, long offset, Path path) throws IOException {
    Socket socket = SocketChannel.open(new InetSocketAddress(path.toUri().getHost(), path.toUri().getPort())).socket();
    socket.getOutputStream().write((operation + " " + offset + " " + path.getPath() + "\n").getBytes(StandardCharsets.UTF_8));
    return socket;
  }

  private static final class RemoteFileSystem extends FileSystem {
    private final URI uri;
    private final FileSystem local = FileSystem.getLocalFileSystem();

    RemoteFileSystem(URI uri) { this.uri = uri; }

    private static Path toLocalPath(Path path) { return new Path("file://" + path.getPath()); }

    @Override public URI getUri() { return uri; }
    @Override public Path getWorkingDirectory() { return new Path(uri); }
    @Override public Path getHomeDirectory() { return new Path(uri); }
    @Override public boolean isDistributedFS() { return true; }
    @Override public FileStatus getFileStatus(Path path) throws IOException { return local.getFileStatus(toLocalPath(path)); }
    @Override public FileStatus[] listStatus(Path path) throws IOException { return local.listStatus(toLocalPath(path)); }
    @Override public BlockLocation[] getFileBlockLocations(FileStatus file, long start, long length) { return new BlockLocation[0]; }
    @Override public boolean delete(Path path, boolean isRecursive) throws IOException { return local.delete(toLocalPath(path), isRecursive); }
    @Override public boolean mkdirs(Path path) throws IOException { return local.mkdirs(toLocalPath(path)); }
    @Override public boolean rename(Path source, Path target) throws IOException { return local.rename(toLocalPath(source), toLocalPath(target)); }
    @Override public FSDataInputStream open(Path path, int bufferSize) { return open(path); }
    @Override public FSDataInputStream open(Path path) { return new DownloadStream(path); }
    @Override public FSDataOutputStream create(Path path, WriteMode mode) throws IOException { return new UploadStream(path); }
  }

  private static final class DownloadStream extends FSDataInputStream {
    private final Path path;
    private volatile Socket socket;
    private InputStream input;
    private long position;

    DownloadStream(Path path) { this.path = path; }

    private InputStream getInput() throws IOException {
      if (input == null) {
        socket = sendRequest("GET", position, path);
        input = new BufferedInputStream(socket.getInputStream(), BUFFER_BYTES);
      }
      return input;
    }

    @Override public long getPos() { return position; }

    @Override public void seek(long target) throws IOException {
      if (input != null && target >= position && target - position < BUFFER_BYTES) {
        input.skipNBytes(target - position);
      } else {
        close();
        input = null;
      }
      position = target;
    }

    @Override public int read() throws IOException {
      int value = getInput().read();
      if (value >= 0) position++;
      return value;
    }

    @Override public int read(byte[] buffer, int offset, int length) throws IOException {
      int byteCount = getInput().read(buffer, offset, length);
      if (byteCount > 0) position += byteCount;
      return byteCount;
    }

    @Override public void close() throws IOException {
      if (socket != null) socket.close();
    }
  }

  private static final class UploadStream extends FSDataOutputStream {
    private final Socket socket;
    private final OutputStream output;
    private final Thread writer = Thread.currentThread();
    private long position;

    UploadStream(Path path) throws IOException {
      socket = sendRequest("PUT", 0, path);
      output = new BufferedOutputStream(socket.getOutputStream(), BUFFER_BYTES);
    }

    @Override public long getPos() { return position; }
    @Override public void flush() throws IOException { output.flush(); }
    @Override public void sync() throws IOException { output.flush(); }

    @Override public void write(int value) throws IOException {
      output.write(value);
      position++;
    }

    @Override public void write(byte[] buffer, int offset, int length) throws IOException {
      output.write(buffer, offset, length);
      position += length;
    }

    /** Returns once the server has acknowledged the whole file. A call from another thread aborts the upload. */
    @Override public void close() throws IOException {
      try (socket) {
        if (socket.isClosed() || Thread.currentThread() != writer) return;
        output.flush();
        socket.shutdownOutput();
        if (socket.getInputStream().read() != 'K') throw new IOException("no acknowledgement for " + position + " bytes");
      }
    }
  }
}

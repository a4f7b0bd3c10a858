package cofferdam.flink;

import java.io.Closeable;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One {@code cofferdam} process. Frames cross its stdin and stdout, and its stderr is logged. */
final class WorkerProcess implements Closeable {
  private static final Logger LOG = LoggerFactory.getLogger(WorkerProcess.class);

  /** Once so many frames wait for the task's thread, the worker waits too. */
  private static final int QUEUED_FRAMES = 16;

  private static final long GRACE_SECONDS = 10;

  /** The exit status of a process that a signal has ended is above this. */
  private static final int SIGNALLED = 128;

  private static final byte[] ENDED = {};

  private final Process process;
  private final OutputStream input;
  private final BlockingQueue<byte[]> frames = new ArrayBlockingQueue<>(QUEUED_FRAMES);
  private final Thread reader;
  private final Thread logger;
  private volatile String lastLine = "";

  /** {@code onFrame} runs on another thread, after each frame has been queued. */
  WorkerProcess(List<String> command, Path folder, String name, Runnable onFrame) {
    var builder = new ProcessBuilder(command).directory(folder.toFile());
    builder.environment().put("TMPDIR", folder.toString());
    try {
      process = builder.start();
    } catch (IOException cause) {
      throw cannotRun(cause.getMessage());
    }
    input = process.getOutputStream();
    reader = daemon("Frames of " + name, () -> read(onFrame));
    logger = daemon("Log of " + name, () -> log(name));
  }

  void send(byte[] frame) {
    write(frame, Frames.HEAD_START);
  }

  /** Sends the frames that are in an array from {@code start} on. */
  void write(byte[] bytes, int start) {
    try {
      input.write(bytes, start, bytes.length - start);
      input.flush();
    } catch (IOException closed) {
      // The worker has ended, and the frames that are yet to be taken say why.
      LOG.debug("A worker takes no more frames", closed);
    }
  }

  /** The next frame, or null if none comes in time. It throws once the worker has ended. */
  byte[] poll(long millis) throws IOException, InterruptedException {
    byte[] frame = frames.poll(millis, TimeUnit.MILLISECONDS);
    if (frame != ENDED) {
      return frame;
    }
    int status = process.waitFor();
    if (status > SIGNALLED) {
      throw new IOException("Cofferdam's worker was ended by signal " + (status - SIGNALLED));
    }
    logger.join(TimeUnit.SECONDS.toMillis(1));
    throw cannotRun("it ended with status " + status + ": " + lastLine);
  }

  boolean hasFrames() {
    return !frames.isEmpty();
  }

  /** Lets the worker tidy up, which it does when its stdin closes. */
  void end() throws IOException, InterruptedException {
    if (process.isAlive()) {
      input.close();
      process.waitFor(GRACE_SECONDS, TimeUnit.SECONDS);
    }
  }

  /** Kills the worker. */
  @Override
  public void close() {
    // Unlike the process's own method, this does not wait for a write to its stdin.
    process.toHandle().destroyForcibly();
    reader.interrupt();
  }

  private static SuppressRestartsException cannotRun(String cause) {
    return WorkerFailure.endingJob("Cofferdam's program does not run on a TaskManager: " + cause);
  }

  private static Thread daemon(String name, Runnable work) {
    var thread = new Thread(work, name);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  private void read(Runnable onFrame) {
    var output = new DataInputStream(process.getInputStream());
    try {
      byte[] frame;
      do {
        frame = readFrame(output);
        frames.put(frame);
        onFrame.run();
      } while (frame != ENDED);
    } catch (InterruptedException closed) {
      Thread.currentThread().interrupt();
    }
  }

  private static byte[] readFrame(DataInputStream output) {
    try {
      var head = new byte[Frames.BODY_START];
      output.readFully(head, Frames.HEAD_START, head.length - Frames.HEAD_START);
      byte[] frame = Arrays.copyOf(head, head.length + Frames.length(head));
      output.readFully(frame, head.length, frame.length - head.length);
      return frame;
    } catch (IOException ended) {
      return ENDED;
    }
  }

  private void log(String name) {
    try (var lines = process.errorReader()) {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        lastLine = line;
        LOG.info("{}: {}", name, line);
      }
    } catch (IOException ended) {
      LOG.debug("A worker's log has ended", ended);
    }
  }
}

package cofferdam.flink;

import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import org.apache.flink.streaming.api.functions.source.legacy.RichSourceFunction;
import org.apache.flink.streaming.api.operators.StreamingRuntimeContext;

/**
 * The job's only source as Flink sees it, where barriers and a drain begin. The workers read the
 * rows. It tells each subtask the id of the job's attempt, and ends once they have all finished, so
 * that no stage ends while another still needs checkpoints.
 */
@SuppressWarnings("deprecation") // A reader of the newer Source API cannot reach a Board.
final class Pulse extends RichSourceFunction<byte[]> {
  private static final long serialVersionUID = 1;
  private static final long POLL_MILLIS = 100;

  private final int stages;
  private volatile boolean isCancelled;

  Pulse(int stages) {
    this.stages = stages;
  }

  @Override
  public void run(SourceContext<byte[]> out) throws Exception {
    String attempt = UUID.randomUUID().toString();
    synchronized (out.getCheckpointLock()) {
      for (int keyGroup = 0; keyGroup < Frames.KEY_GROUPS; keyGroup++) {
        byte[] frame = Frames.of(Frames.ATTEMPT, 0, attempt);
        frame[0] = (byte) keyGroup;
        out.collect(frame);
      }
    }
    var context = (StreamingRuntimeContext) getRuntimeContext();
    while (!isCancelled && !areAll(Board.post(context, attempt, Board.FINISHED, Map.of()))) {
      Thread.sleep(POLL_MILLIS);
    }
  }

  private boolean areAll(Map<Integer, String> finished) {
    Map<Integer, Integer> subtasks = new HashMap<>();
    finished.forEach((sender, note) -> subtasks.put(Frames.stageOf(sender), Integer.valueOf(note)));
    return subtasks.size() == stages
        && finished.size() == subtasks.values().stream().mapToInt(Integer::intValue).sum();
  }

  @Override
  public void cancel() {
    isCancelled = true;
  }
}

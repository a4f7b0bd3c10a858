package cofferdam.flink;

import java.io.ByteArrayOutputStream;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.StateInitializationContext;

/**
 * Keeps a worker's entries of state in Flink's, each as the frame that brought it. Those of a key
 * group are keyed state, so they follow it to any subtask. The shared ones are union state.
 */
final class Entries {
  private final Consumer<Integer> selectKey;
  private final MapState<String, byte[]> keyed;
  private final ListState<byte[]> union;

  /** Those that this attempt's worker has put. Its first barrier replaces all earlier ones. */
  private final Map<String, byte[]> shared = new LinkedHashMap<>();

  Entries(StateInitializationContext context, Consumer<Integer> selectKey) throws Exception {
    this.selectKey = selectKey;
    keyed =
        context
            .getKeyedStateStore()
            .getMapState(new MapStateDescriptor<>("keyed entries", Types.STRING, JobGraphs.FRAME));
    union =
        context
            .getOperatorStateStore()
            .getUnionListState(new ListStateDescriptor<>("shared entries", JobGraphs.FRAME));
  }

  /** Hands a new worker all that the job was restored with. */
  void handTo(WorkerProcess worker, KeyGroupRange keyGroups) throws Exception {
    for (byte[] frames : union.get()) {
      worker.write(frames, 0);
    }
    union.clear();
    for (int keyGroup : keyGroups) {
      selectKey.accept(KeyGroups.keyOf(keyGroup));
      for (byte[] frame : keyed.values()) {
        worker.send(frame);
      }
    }
  }

  /** Takes a frame that puts or deletes an entry. */
  void change(byte[] frame) throws Exception {
    String name = Frames.entryName(frame);
    boolean isPut = Frames.kind(frame) == Frames.PUT;
    if (Frames.address(frame) == Frames.SHARED) {
      shared.compute(name, (unused, old) -> isPut ? frame : null);
      return;
    }
    selectKey.accept(KeyGroups.keyOf(Frames.address(frame)));
    if (isPut) {
      keyed.put(name, frame);
    } else {
      keyed.remove(name);
    }
  }

  /** The shared entries become one element, since the JobManager keeps an offset for each. */
  void snapshot() throws Exception {
    var frames = new ByteArrayOutputStream();
    for (byte[] frame : shared.values()) {
      frames.write(frame, Frames.HEAD_START, frame.length - Frames.HEAD_START);
    }
    union.update(List.of(frames.toByteArray()));
  }
}

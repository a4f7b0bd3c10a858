package cofferdam.flink;

import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;

/** Makes Cofferdam's key groups Flink's, by giving each a key that Flink hashes to that group. */
final class KeyGroups implements KeySelector<byte[], Integer> {
  private static final long serialVersionUID = 1;
  private static final Integer[] KEYS = new Integer[Frames.KEY_GROUPS];

  static {
    int found = 0;
    for (int key = 0; found < KEYS.length; key++) {
      int group = KeyGroupRangeAssignment.assignToKeyGroup(key, KEYS.length);
      if (KEYS[group] == null) {
        KEYS[group] = key;
        found++;
      }
    }
  }

  static Integer keyOf(int keyGroup) {
    return KEYS[keyGroup];
  }

  @Override
  public Integer getKey(byte[] frame) {
    return keyOf(Frames.keyGroup(frame));
  }
}

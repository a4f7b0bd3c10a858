package cofferdam.flink;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/**
 * The frames of Cofferdam's worker protocol, which the engine's {@code cluster/protocol.rs}
 * defines.
 *
 * <p>A frame is kept in one array, just as it crosses a pipe: its kind, its address and its length,
 * and then its body. One more byte comes first, for the key group that Flink sends it to.
 */
final class Frames {
  static final int KEY_GROUPS = 128;

  /** The address of an entry of state that all of a stage's subtasks get after a restart. */
  static final int SHARED = 255;

  static final int HEAD_START = 1;
  static final int BODY_START = HEAD_START + 12;

  // A kind that is not negative is that of a block of rows.
  static final int JOB = -1;
  static final int TASK = -2;
  static final int END = -3;
  static final int RESULT = -4;
  static final int FAILURE = -5;
  static final int MARK = -6;
  static final int PUT = -7;
  static final int DELETE = -8;
  static final int START = -9;
  static final int TAKEN = -10;
  static final int BARRIER = -11;
  static final int SAVED = -12;
  static final int RESUME = -13;
  static final int STOP = -14;
  static final int COMPLETE = -15;
  static final int COMMITTED = -16;
  static final int FINISHED = -17;
  static final int POST = -18;
  static final int BOARD = -19;
  static final int GAUGES = -21;
  static final int PLACE = -22;
  static final int FLUSHED = -23;
  static final int RESTART = -24;

  /** The {@link Pulse}'s own, which no worker sees. */
  static final int ATTEMPT = Integer.MIN_VALUE;

  private Frames() {}

  static byte[] of(int kind, int address, String text) {
    byte[] body = text.getBytes(StandardCharsets.UTF_8);
    ByteBuffer frame = fields(new byte[BODY_START + body.length]).position(HEAD_START);
    return frame.putInt(kind).putInt(address).putInt(body.length).put(body).array();
  }

  static int keyGroup(byte[] frame) {
    return frame[0];
  }

  static int kind(byte[] frame) {
    return fields(frame).getInt(HEAD_START);
  }

  static int address(byte[] frame) {
    return fields(frame).getInt(HEAD_START + 4);
  }

  static int length(byte[] frame) {
    return fields(frame).getInt(HEAD_START + 8);
  }

  static String text(byte[] frame) {
    return new String(frame, BODY_START, length(frame), StandardCharsets.UTF_8);
  }

  /** The name of an entry of state is the first line of its body. */
  static String entryName(byte[] frame) {
    int end = BODY_START;
    while (end < frame.length && frame[end] != '\n') {
      end++;
    }
    return new String(frame, BODY_START, end - BODY_START, StandardCharsets.UTF_8);
  }

  /** An address is a stage's number, and then a byte for a key group or a subtask. */
  static int stageOf(int address) {
    return address >>> 8;
  }

  /** Readies a worker's frame for its receiver, who must know its sender. */
  static void forward(byte[] frame, int sender) {
    frame[0] = (byte) address(frame);
    fields(frame).putInt(HEAD_START + 4, sender);
  }

  private static ByteBuffer fields(byte[] frame) {
    return ByteBuffer.wrap(frame).order(ByteOrder.LITTLE_ENDIAN);
  }
}

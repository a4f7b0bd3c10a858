import java.time.Duration;
import java.time.Instant;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.windowing.ProcessAllWindowFunction;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Nexmark's queries 1, 5 and 11, with unsandboxed Java functions. */
public final class Nexmark {
  public static final class Bid {
    public long auction;
    public long bidder;
    public long price;
    public long millis;
  }

  /** A number of bids, of an auction or of a bidder. */
  public static final class Tally {
    public long key;
    public long bids;

    static Tally of(long key, long bids) {
      var tally = new Tally();
      tally.key = key;
      tally.bids = bids;
      return tally;
    }

    Tally plus(Tally other) {
      return of(key, bids + other.bids);
    }
  }

  static void q1(Jobs job) {
    var rows = job.lines.flatMap(new Parse())
        .map(bid -> bid.auction + "," + bid.bidder + "," + bid.price * 908 / 1000 + "," + bid.millis);
    job.write(rows, "result");
  }

  /** Counting in slices of two seconds first is quicker than adding each bid to its five windows. */
  static void q5(Jobs job) {
    Duration period = Duration.ofSeconds(2);
    var hottest = timedBids(job).map(bid -> Tally.of(bid.auction, 1))
        .keyBy(tally -> tally.key, Types.LONG).window(TumblingEventTimeWindows.of(period)).reduce(Tally::plus)
        .keyBy(tally -> tally.key, Types.LONG).window(SlidingEventTimeWindows.of(Duration.ofSeconds(10), period))
        .reduce(Tally::plus)
        .windowAll(TumblingEventTimeWindows.of(period)).process(new Hottest());
    job.write(hottest, "result");
  }

  static void q11(Jobs job) {
    var sessions = timedBids(job).map(bid -> Tally.of(bid.bidder, 1))
        .keyBy(tally -> tally.key, Types.LONG).window(EventTimeSessionWindows.withGap(Jobs.sessionGap(10_000)))
        .reduce(Tally::plus, new ShowSession());
    job.write(sessions, "result");
  }

  private static DataStream<Bid> timedBids(Jobs job) {
    return Jobs.timed(job.lines.flatMap(new Parse()), (bid, unused) -> bid.millis);
  }

  static final class Parse implements FlatMapFunction<String, Bid> {
    @Override
    public void flatMap(String line, Collector<Bid> out) {
      if (line.startsWith("auction,")) {
        return;
      }
      int bidder = line.indexOf(',') + 1;
      int price = line.indexOf(',', bidder) + 1;
      int channel = line.indexOf(',', price) + 1;
      int millis = line.indexOf(',', channel) + 1;
      var bid = new Bid();
      bid.auction = Long.parseLong(line, 0, bidder - 1, 10);
      bid.bidder = Long.parseLong(line, bidder, price - 1, 10);
      bid.price = Long.parseLong(line, price, channel - 1, 10);
      bid.millis = Long.parseLong(line, millis, line.indexOf(',', millis), 10);
      out.collect(bid);
    }
  }

  static final class Hottest extends ProcessAllWindowFunction<Tally, String, TimeWindow> {
    @Override
    public void process(Context context, Iterable<Tally> tallies, Collector<String> out) {
      long most = 0;
      for (Tally tally : tallies) {
        most = Math.max(most, tally.bids);
      }
      for (Tally tally : tallies) {
        if (tally.bids == most) {
          out.collect(tally.key + "," + most + "," + Instant.ofEpochMilli(context.window().getEnd() - 10_000));
        }
      }
    }
  }

  static final class ShowSession extends ProcessWindowFunction<Tally, String, Long, TimeWindow> {
    @Override
    public void process(Long bidder, Context context, Iterable<Tally> tallies, Collector<String> out) {
      out.collect(bidder + "," + tallies.iterator().next().bids + ","
          + Instant.ofEpochMilli(context.window().getStart()) + ","
          + Instant.ofEpochMilli(context.window().getEnd() + 1));
    }
  }
}

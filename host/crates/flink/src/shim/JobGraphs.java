package cofferdam.flink;

import java.io.File;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.util.OutputTag;

/**
 * Makes Flink's graph of a plan: a keyed {@link Stage} for each vertex, after the {@link Pulse}.
 */
final class JobGraphs {
  static final TypeInformation<byte[]> FRAME =
      PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;

  private JobGraphs() {}

  /** The side output by which a stage sends to another. */
  static OutputTag<byte[]> between(int sender, int receiver) {
    return new OutputTag<>(sender + " to " + receiver, FRAME);
  }

  static int senderOf(OutputTag<?> output) {
    return Integer.parseInt(output.getId().split(" to ")[0]);
  }

  static int receiverOf(OutputTag<?> output) {
    return Integer.parseInt(output.getId().split(" to ")[1]);
  }

  @SuppressWarnings("deprecation") // See Pulse.
  static JobGraph of(Plan plan, Configuration defaults) {
    var configuration = new Configuration(defaults);
    // Only the plan says whether the job takes checkpoints.
    configuration.removeConfig(CheckpointingOptions.CHECKPOINTING_INTERVAL);
    plan.configuration().forEach(configuration::setString);
    var environment = new StreamExecutionEnvironment(configuration);

    DataStream<byte[]> pulse =
        environment.addSource(new Pulse(plan.vertices().size()), "Barriers", FRAME).uid("barriers");
    Map<Integer, SingleOutputStreamOperator<byte[]>> stages = new HashMap<>();
    for (Plan.Vertex vertex : plan.vertices()) {
      DataStream<byte[]> input = pulse;
      for (int sender : vertex.inputs()) {
        input = input.union(stages.get(sender).getSideOutput(between(sender, vertex.stage())));
      }
      var stage =
          input
              .keyBy(new KeyGroups(), Types.INT)
              .transform(vertex.name(), FRAME, new Stage(vertex, plan.shipment(), plan.opening()))
              .uid("stage " + vertex.id())
              .setMaxParallelism(Frames.KEY_GROUPS)
              .setParallelism(vertex.subtasks());
      stages.put(vertex.stage(), stage);
    }

    StreamGraph streams = environment.getStreamGraph();
    streams.setJobName(plan.name());
    JobGraph graph =
        streams.getJobGraph(Plan.class.getClassLoader(), JobID.fromHexString(plan.id()));
    graph.addJar(new Path(new File(plan.jar()).toURI()));
    return graph;
  }
}

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.*;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.state.*;
import org.apache.flink.api.common.typeinfo.*;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.*;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.operators.*;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** The benchmark's jobs on Flink, as a cluster inside one process. */
public class Job {
  public record Order(String order, String buyer, String item, long cents, String currency, long placed) {}

  public record Stats(long revenue, long sold) {}

  static final TypeInformation<Tuple2<String, byte[]>> PAIR = Types.TUPLE(Types.STRING, Types.PRIMITIVE_ARRAY(Types.BYTE));
  static final ObjectMapper JSON = new ObjectMapper();
  static final ObjectReader ORDERS = JSON.readerFor(Order.class);
  static final String JOB = System.getenv("JOB"), APP = System.getenv("APP"), OUT = System.getenv("OUT");

  public static void main(String[] args) throws Exception {
    var env = StreamExecutionEnvironment.createLocalEnvironment(Runtime.getRuntime().availableProcessors(), settings());
    WatermarkStrategy<Tuple2<String, byte[]>> watermarks =
        JOB.equals("window") ? WatermarkStrategy.forMonotonousTimestamps() : WatermarkStrategy.noWatermarks();
    DataStream<Tuple2<String, byte[]>> in = env.fromSource(source(), watermarks, "in");
    if (JOB.equals("sum")) {
      in = in.transform("combine", PAIR, new Combine());
    }
    var keyed = in.keyBy(p -> p.f0, Types.STRING);
    DataStream<Tuple2<String, byte[]>> out = switch (JOB) {
      case "sum", "each" -> keyed.map(new Each());
      case "orders" -> keyed.map(new Orders());
      case "large" -> keyed.map(new Large());
      case "window" -> keyed.window(TumblingEventTimeWindows.of(Duration.ofSeconds(10))).aggregate(new Count(), new Label());
      default -> throw new IllegalArgumentException("unknown job");
    };
    out.sinkTo(sink());
    env.execute(APP);
  }

  static Configuration settings() throws IOException {
    // Checkpoints stand for object storage: they lie beside the state directory and outlive it.
    Path local = Files.createDirectories(Path.of(System.getenv("STATE_DIR")));
    Path checkpoints = Files.createDirectories(local.resolveSibling("checkpoints"));
    Map<String, String> c = new HashMap<>();
    c.put("state.backend.type", System.getenv("STORE").equals("memory") ? "hashmap" : "rocksdb");
    c.put("state.backend.rocksdb.use-bloom-filter", "true");
    c.put("state.backend.rocksdb.timer-service.factory", "HEAP");
    c.put("taskmanager.memory.managed.size", "512m");
    c.put("io.tmp.dirs", local.toString());
    c.put("pipeline.object-reuse", "true");
    c.put("restart-strategy.type", "none");
    c.put("execution.buffer-timeout.interval", "5ms");
    c.put("execution.checkpointing.interval", System.getenv("COMMIT_MS") + "ms");
    c.put("execution.checkpointing.incremental", "true");
    c.put("execution.checkpointing.dir", checkpoints.toUri().toString());
    c.put("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
    try (var found = Files.find(checkpoints, 3, (path, attributes) -> path.endsWith("_metadata"))) {
      found.max(Comparator.comparingLong(path -> path.toFile().lastModified()))
          .ifPresent(last -> c.put("execution.state-recovery.path", last.toUri().toString()));
    }
    c.put("execution.state-recovery.claim-mode", "CLAIM");
    return Configuration.fromMap(c);
  }

  static KafkaSource<Tuple2<String, byte[]>> source() {
    return KafkaSource.<Tuple2<String, byte[]>>builder()
        .setBootstrapServers(System.getenv("BROKERS"))
        .setTopics(System.getenv("IN"))
        .setGroupId(APP)
        .setProperty("isolation.level", "read_committed")
        .setProperty("max.poll.records", "10000")
        .setProperty("fetch.max.wait.ms", "10")
        .setProperty("receive.buffer.bytes", "-1")
        .setDeserializer(new KafkaRecordDeserializationSchema<>() {
          public void deserialize(ConsumerRecord<byte[], byte[]> r, Collector<Tuple2<String, byte[]>> out) {
            out.collect(Tuple2.of(new String(r.key(), UTF_8), r.value()));
          }

          public TypeInformation<Tuple2<String, byte[]>> getProducedType() {
            return PAIR;
          }
        })
        .build();
  }

  static KafkaSink<Tuple2<String, byte[]>> sink() {
    return KafkaSink.<Tuple2<String, byte[]>>builder()
        .setBootstrapServers(System.getenv("BROKERS"))
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(APP)
        .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
        .setProperty("transaction.timeout.ms", "600000")
        .setProperty("compression.type", "lz4")
        .setProperty("batch.size", "262144")
        .setProperty("linger.ms", "100")
        .setProperty("send.buffer.bytes", "-1")
        .setProperty("retry.backoff.ms", "5")
        .setProperty("register.producer.metrics", "false")
        .setRecordSerializer(KafkaRecordSerializationSchema.<Tuple2<String, byte[]>>builder()
            .setTopic(OUT)
            .setKeySerializationSchema(new Key())
            .setValueSerializationSchema(new Value())
            .build())
        .build();
  }

  static class Key implements SerializationSchema<Tuple2<String, byte[]>> {
    public byte[] serialize(Tuple2<String, byte[]> p) { return p.f0.getBytes(UTF_8); }
  }

  static class Value implements SerializationSchema<Tuple2<String, byte[]>> {
    public byte[] serialize(Tuple2<String, byte[]> p) { return p.f1; }
  }

  /** Sums before the shuffle until each checkpoint, as Flink SQL's mini-batch aggregation does. */
  static class Combine extends AbstractStreamOperator<Tuple2<String, byte[]>>
      implements OneInputStreamOperator<Tuple2<String, byte[]>, Tuple2<String, byte[]>> {
    final Map<String, long[]> sums = new HashMap<>();

    public void processElement(StreamRecord<Tuple2<String, byte[]>> r) {
      sums.computeIfAbsent(r.getValue().f0, key -> new long[1])[0] += number(r.getValue().f1);
    }

    public void prepareSnapshotPreBarrier(long checkpoint) {
      sums.forEach((key, sum) -> output.collect(new StreamRecord<>(Tuple2.of(key, bytes(sum[0])))));
      sums.clear();
    }
  }

  static class Each extends RichMapFunction<Tuple2<String, byte[]>, Tuple2<String, byte[]>> {
    transient ValueState<Long> total;

    public void open(OpenContext context) {
      total = getRuntimeContext().getState(new ValueStateDescriptor<>("total", Types.LONG));
    }

    public Tuple2<String, byte[]> map(Tuple2<String, byte[]> p) throws IOException {
      return Tuple2.of(p.f0, bytes(add(total, number(p.f1))));
    }
  }

  static class Orders extends RichMapFunction<Tuple2<String, byte[]>, Tuple2<String, byte[]>> {
    transient ValueState<Long> revenue;
    transient MapState<String, Long> sold;

    public void open(OpenContext context) {
      revenue = getRuntimeContext().getState(new ValueStateDescriptor<>("revenue", Types.LONG));
      sold = getRuntimeContext().getMapState(new MapStateDescriptor<>("sold", Types.STRING, Types.LONG));
    }

    public Tuple2<String, byte[]> map(Tuple2<String, byte[]> p) throws Exception {
      Order order = ORDERS.readValue(p.f1);
      long count = Objects.requireNonNullElse(sold.get(order.item), 0L) + 1;
      sold.put(order.item, count);
      return Tuple2.of(p.f0, JSON.writeValueAsBytes(new Stats(add(revenue, order.cents), count)));
    }
  }

  static class Large extends RichMapFunction<Tuple2<String, byte[]>, Tuple2<String, byte[]>> {
    transient ValueState<byte[]> profile;

    public void open(OpenContext context) {
      profile = getRuntimeContext().getState(new ValueStateDescriptor<>("profile", byte[].class));
    }

    public Tuple2<String, byte[]> map(Tuple2<String, byte[]> p) throws IOException {
      ByteBuffer before = ByteBuffer.wrap(Objects.requireNonNullElseGet(profile.value(), () -> new byte[108]));
      long visits = before.getLong(0) + 1;
      profile.update(ByteBuffer.allocate(108).putLong(visits).put(p.f1).array());
      return Tuple2.of(p.f0, bytes(visits, before.getLong(100)));
    }
  }

  static class Count implements AggregateFunction<Tuple2<String, byte[]>, Long, Long> {
    public Long createAccumulator() { return 0L; }

    public Long add(Tuple2<String, byte[]> p, Long count) { return count + 1; }

    public Long merge(Long a, Long b) { return a + b; }

    public Long getResult(Long count) { return count; }
  }

  static class Label implements WindowFunction<Long, Tuple2<String, byte[]>, String, TimeWindow> {
    public void apply(String key, TimeWindow window, Iterable<Long> count, Collector<Tuple2<String, byte[]>> out) {
      out.collect(Tuple2.of(key, bytes(window.getStart(), count.iterator().next())));
    }
  }

  static long add(ValueState<Long> state, long amount) throws IOException {
    long total = Objects.requireNonNullElse(state.value(), 0L) + amount;
    state.update(total);
    return total;
  }

  static long number(byte[] bytes) {
    return ByteBuffer.wrap(bytes).getLong();
  }

  static byte[] bytes(long n) {
    return ByteBuffer.allocate(8).putLong(n).array();
  }

  static byte[] bytes(long first, long second) {
    return ByteBuffer.allocate(16).putLong(first).putLong(second).array();
  }
}

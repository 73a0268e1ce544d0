import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Properties;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.api.*;
import org.apache.kafka.streams.state.*;

/** The benchmark's jobs on Kafka Streams. */
public class Job {
  public record Order(String order, String buyer, String item, long cents, String currency, long placed) {}

  public record Stats(long revenue, long sold) {}

  interface Handler {
    byte[] apply(String key, byte[] value) throws IOException;
  }

  static final boolean IN_MEMORY = System.getenv("STORE").equals("memory");
  static final ObjectMapper JSON = new ObjectMapper();
  static final ObjectReader ORDERS = JSON.readerFor(Order.class);
  static final StreamsBuilder BUILDER = new StreamsBuilder();

  public static void main(String[] args) {
    KStream<String, byte[]> in = BUILDER.stream(System.getenv("IN"), Consumed.with(Serdes.String(), Serdes.ByteArray()));
    KStream<String, byte[]> out = switch (System.getenv("JOB")) {
      case "sum" -> in.groupByKey().reduce((a, b) -> bytes(number(a) + number(b)), Materialized.as("sum")).toStream();
      case "each" -> process(in, Job::each, store("totals", Serdes.Long()));
      case "orders" -> process(in, Job::orders, store("revenue", Serdes.Long()), store("sold", Serdes.Long()));
      case "large" -> process(in, Job::large, store("profiles", Serdes.ByteArray()));
      case "window" -> in.groupByKey()
          .windowedBy(TimeWindows.ofSizeWithNoGrace(Duration.ofSeconds(10)))
          .count()
          .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
          .toStream()
          .map((w, count) -> KeyValue.pair(w.key(), bytes(w.window().start(), count)));
      default -> throw new IllegalArgumentException("unknown job");
    };
    out.to(System.getenv("OUT"), Produced.with(Serdes.String(), Serdes.ByteArray()));

    KafkaStreams streams = new KafkaStreams(BUILDER.build(), settings());
    Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(CloseOptions.groupMembershipOperation(
        System.getenv("MEASURE").equals("recovery")
            ? CloseOptions.GroupMembershipOperation.REMAIN_IN_GROUP
            : CloseOptions.GroupMembershipOperation.LEAVE_GROUP))));
    streams.start();
  }

  static Properties settings() {
    Properties p = new Properties();
    p.put("application.id", System.getenv("APP"));
    p.put("bootstrap.servers", System.getenv("BROKERS"));
    p.put("state.dir", System.getenv("STATE_DIR"));
    p.put("processing.guarantee", "exactly_once_v2");
    p.put("commit.interval.ms", System.getenv("COMMIT_MS"));
    p.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
    p.put("statestore.cache.max.bytes", 128 << 20);
    p.put("enable.transactional.statestores", System.getenv("STORE").equals("transactional"));
    p.put("dsl.store.suppliers.class", IN_MEMORY
        ? BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class
        : BuiltInDslStoreSuppliers.RocksDBDslStoreSuppliers.class);
    if (System.getenv("MEASURE").equals("recovery")) {
      p.put("main.consumer.group.instance.id", "only");
    }
    p.put("num.standby.replicas", 1);
    p.put("max.warmup.replicas", 8);
    p.put("probing.rebalance.interval.ms", 60_000); // the least allowed, like the session timeout
    p.put("consumer.session.timeout.ms", 6_000);
    p.put("consumer.heartbeat.interval.ms", 100);
    p.put("consumer.max.poll.records", 10_000);
    p.put("consumer.fetch.max.wait.ms", 10);
    p.put("receive.buffer.bytes", -1);
    p.put("send.buffer.bytes", -1);
    p.put("producer.compression.type", "lz4");
    p.put("producer.batch.size", 256 << 10);
    p.put("producer.retry.backoff.ms", 5);
    p.put("poll.ms", 5);
    return p;
  }

  static Handler each(FixedKeyProcessorContext<?, ?> context) {
    KeyValueStore<String, Long> totals = context.getStateStore("totals");
    return (key, amount) -> bytes(add(totals, key, number(amount)));
  }

  static Handler orders(FixedKeyProcessorContext<?, ?> context) {
    KeyValueStore<String, Long> revenue = context.getStateStore("revenue"), sold = context.getStateStore("sold");
    return (shop, json) -> {
      Order order = ORDERS.readValue(json);
      return JSON.writeValueAsBytes(new Stats(add(revenue, shop, order.cents), add(sold, shop + "/" + order.item, 1)));
    };
  }

  static Handler large(FixedKeyProcessorContext<?, ?> context) {
    KeyValueStore<String, byte[]> profiles = context.getStateStore("profiles");
    return (device, payload) -> {
      byte[] stored = profiles.get(device);
      ByteBuffer before = ByteBuffer.wrap(stored == null ? new byte[108] : stored);
      long visits = before.getLong(0) + 1;
      profiles.put(device, ByteBuffer.allocate(108).putLong(visits).put(payload).array());
      return bytes(visits, before.getLong(100));
    };
  }

  static String store(String name, Serde<?> values) {
    var kind = IN_MEMORY ? Stores.inMemoryKeyValueStore(name) : Stores.persistentKeyValueStore(name);
    var store = Stores.keyValueStoreBuilder(kind, Serdes.String(), values);
    // The cache spares changelog writes, unless keys hardly ever repeat.
    BUILDER.addStateStore(name.equals("profiles") ? store : store.withCachingEnabled());
    return name;
  }

  static KStream<String, byte[]> process(
      KStream<String, byte[]> in, Function<FixedKeyProcessorContext<?, ?>, Handler> open, String... stores) {
    return in.processValues(() -> new ContextualFixedKeyProcessor<String, byte[], byte[]>() {
      Handler handler;

      @Override
      public void process(FixedKeyRecord<String, byte[]> record) {
        if (handler == null) {
          handler = open.apply(context());
        }
        try {
          context().forward(record.withValue(handler.apply(record.key(), record.value())));
        } catch (IOException e) {
          throw new IllegalStateException(e);
        }
      }
    }, stores);
  }

  static long add(KeyValueStore<String, Long> store, String key, long amount) {
    Long before = store.get(key);
    long total = before == null ? amount : before + amount;
    store.put(key, total);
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

# Tests on real Kafka start it in Docker, or use the cluster at BROKERS=host:port.
# KAFKA_VERSION or KAFKA_IMAGE picks the broker. TESTFLAGS goes to "go test".

# The race detector needs a supported platform and, on most, a C compiler.
RACE ?= $(shell go list -race runtime >/dev/null 2>&1 && echo -race)
TESTFLAGS ?=
CHAOS_FAULTS ?= 1000

.PHONY: test demo chaos bench lint

# All tests of both modules. Those on real Kafka run two packages at a time, since
# each starts brokers, and are never taken from the cache. "make lint" does the vetting.
test:
	@go -C integration build -o ../bin/runtests ./internal/runtests
	@status=0; \
	bin/runtests ./... -vet=off $(RACE) $(TESTFLAGS) || status=1; \
	bin/runtests -C integration ./... -vet=off $(RACE) -p 2 -count 1 -timeout 20m $(TESTFLAGS) || status=1; \
	exit $$status

# Runs a job, crashes it, restarts it and checks its totals.
demo:
	go run ./examples/demo

# The long schedule of random faults. It needs Docker.
chaos:
	cd integration && CHAOS_FAULTS=$(CHAOS_FAULTS) go test ./chaos -v -count 1 -timeout 12h $(TESTFLAGS)

# Caddis beside its peers, which need Maven and a JDK; about 35 minutes. BENCH picks one run instead, as in
# BENCH="-job orders caddis flink-memory".
BENCH ?=
PEERS = flink-memory flink-rocksdb streams-memory streams-rocksdb
bench:
	@go -C integration build -o ../bin/bench ./bench
ifneq ($(BENCH),)
	@cd integration && ../bin/bench $(BENCH)
else
	@cd integration && for job in sum each orders window large; do ../bin/bench -job $$job caddis $(PEERS) || exit; done
	@cd integration && ../bin/bench -measure latency caddis flink-memory
	@cd integration && COMMIT_MS=2 ../bin/bench -measure latency caddis streams-rocksdb
	@cd integration && ../bin/bench -measure recovery -job large caddis flink-rocksdb streams-transactional
	@cd integration && ../bin/bench -measure handover -job large -records 4000000 caddis streams-transactional
endif

# Needs golangci-lint v2.
lint:
	go vet ./...
	golangci-lint run
	cd integration && go vet ./...
	cd integration && golangci-lint run

// Bench runs stream processors one after another on the same input and broker, checks their committed output against a
// model, and prints a line of figures for each. docs/performance.md gives the method.
//
//	go run ./bench [flags] CONTENDER...
//
// A contender is caddis, floor, flink-memory, flink-rocksdb, streams-memory, streams-rocksdb, streams-transactional or
// NAME=COMMAND. It uses the cluster at BROKERS, or else starts a broker in Docker.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/proxy"
)

type bench struct {
	brokers, measure, workload string
	records, partitions        int
	seed                       uint64
	shape                      shape
	limit, lasting, delay      time.Duration
	verbose                    bool

	jobBrokers string // where contenders connect
	client     *kgo.Client
	admin      *kadm.Client
}

type measure struct {
	run func(*bench, context.Context, *job, *input) (figures string, err error)
	// backlog fills the input before the job starts. live adds to it, so each contender needs its own.
	backlog, live bool
}

var measures = map[string]measure{
	"throughput": {run: (*bench).throughput, backlog: true},
	"recovery":   {run: (*bench).recovery, backlog: true},
	"idle":       {run: (*bench).idle, backlog: true},
	"latency":    {run: (*bench).latency, live: true},
	"soak":       {run: (*bench).soak, live: true},
	"handover":   {run: (*bench).handover, backlog: true, live: true},
}

func main() {
	b := bench{brokers: os.Getenv("BROKERS")}
	flag.StringVar(&b.measure, "measure", "throughput", "throughput, recovery, latency, handover, idle or soak")
	flag.StringVar(&b.workload, "job", "each", "sum, each, orders, large or window")
	flag.IntVar(&b.records, "records", 0, "input records (0: the job's own size)")
	flag.IntVar(&b.partitions, "partitions", 8, "partitions of the input and the output")
	flag.Uint64Var(&b.seed, "seed", 1, "seed of the input")
	flag.Float64Var(&b.shape.keys, "keys", 1, "factor on the number of distinct keys")
	flag.Float64Var(&b.shape.hot, "hot", 0, "share of the records that go to one key")
	flag.IntVar(&b.shape.payload, "payload", 100, "bytes in each record of large")
	flag.DurationVar(&b.limit, "limit", 8*time.Minute, "time allowed to each contender, apart from -for")
	flag.DurationVar(&b.lasting, "for", 20*time.Second, "length of idle and soak")
	flag.DurationVar(&b.delay, "delay", 0, "round-trip time to add between the contender and the brokers")
	flag.BoolVar(&b.verbose, "v", false, "log each advance of the committed offsets")
	chart := flag.Bool("chart", false, "run nothing, and turn the lines of earlier runs on stdin into an SVG on stdout")
	flag.Parse()
	log.SetFlags(log.Lmicroseconds)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *chart {
		err = drawChart(os.Stdout, os.Stdin)
	} else {
		err = b.start(ctx, flag.Args())
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) start(ctx context.Context, names []string) (err error) {
	w, knownJob := workloads[b.workload]
	m, knownMeasure := measures[b.measure]
	switch {
	case !knownJob || !knownMeasure || len(names) == 0:
		return errors.New("give a -job, a -measure and at least one contender; -help lists them")
	case b.partitions < 1 || b.shape.payload < 8 || b.shape.keys < 0.002:
		return errors.New("give at least 1 for -partitions, 8 for -payload and 0.002 for -keys")
	case b.records > 0:
		w.records = b.records
	}
	contenders, err := b.prepare(ctx, names)
	if err != nil {
		return err
	}
	if b.brokers == "" {
		brokers, stop, failure := cluster.Launch(ordinaryBroker...)
		if failure != nil {
			return fmt.Errorf("start Docker, or set BROKERS=host:port: %w", failure)
		}
		defer func() { err = errors.Join(err, stop()) }()
		b.brokers = strings.Join(brokers, ",")
	}
	b.client, err = b.newClient(kgo.MaxBufferedRecords(200_000), kgo.MaxBufferedBytes(256<<20),
		kgo.ProducerBatchMaxBytes(int32(max(128<<10, 2*b.shape.payload))), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	if err != nil {
		return err
	}
	defer b.client.Close()
	b.admin = kadm.NewClient(b.client)
	b.jobBrokers = b.brokers
	if b.delay > 0 {
		distant, err := b.distance(ctx)
		if err != nil {
			return err
		}
		defer distant.Close()
		b.jobBrokers = strings.Join(distant.Brokers, ",")
	}
	return b.compare(ctx, m, w, contenders)
}

// distance puts the delay in front of every broker of the cluster.
func (b *bench) distance(ctx context.Context) (*proxy.Distant, error) {
	brokers, err := b.admin.ListBrokers(ctx)
	if err != nil {
		return nil, err
	}
	var advertised []string
	for _, broker := range brokers {
		advertised = append(advertised, net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port)))
	}
	return proxy.NewDistant(advertised, b.delay)
}

// ordinaryBroker takes back the settings by which tests make the broker clean its logs all the time.
var ordinaryBroker = []string{"log.cleaner.backoff.ms=15000", "log.cleaner.min.cleanable.ratio=0.5", "log.retention.check.interval.ms=300000"}

func (b *bench) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(b.brokers, ",")...))...)
}

func (b *bench) compare(ctx context.Context, m measure, w workload, contenders []contender) (failed error) {
	var in *input
	defer func() { b.drop(in) }()
	for _, c := range contenders {
		if in == nil || m.live {
			b.drop(in)
			var err error
			if in, err = b.newInput(ctx, w, m.backlog); err != nil {
				return err
			}
		}
		figures, err := b.run(ctx, m, c.command, in)
		if err != nil {
			figures, failed = "FAILED: "+err.Error(), fmt.Errorf("%s failed", c.name)
		}
		fmt.Println(b.measure, b.workload, c.name, figures)
	}
	return failed
}

func (b *bench) run(ctx context.Context, m measure, command string, in *input) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, b.limit+b.lasting)
	defer cancel()
	j, err := b.newJob(ctx, command, in.topic)
	if err != nil {
		return "", err
	}
	defer b.discard(j)
	return m.run(b, ctx, j, in)
}

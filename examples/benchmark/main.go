// Benchmark runs one of the jobs by which Caddis is measured against other stream processors.
//
// It reads BROKERS, JOB, IN, OUT, APP and STATE_DIR from its environment. These change its defaults:
//
//	COMMIT_MS     the commit interval
//	MEMORY_MIB    the memory budget
//	SLEEP_US      adds a handler that sleeps for each record
//	DEAD_LETTERS  turns them on, if it is not empty
//	WATCHED       if it is not empty, samples hot keys, and asks for the dashboard's data and the metrics every second
//	PROFILE       a file for a CPU profile
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"

	"github.com/caddis-go/caddis/processor"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	job, ok := jobs[os.Getenv("JOB")]
	if !ok {
		return fmt.Errorf("there is no JOB %q", os.Getenv("JOB"))
	}
	g := processor.NewGraph(os.Getenv("APP"))
	job(g, os.Getenv("IN"), os.Getenv("OUT"))
	if os.Getenv("DEAD_LETTERS") != "" {
		g.DeadLetters(os.Getenv("OUT")) // where one would spoil the output
	}
	if micros, err := number("SLEEP_US"); err != nil {
		return err
	} else if micros > 0 {
		dawdle(g, os.Getenv("IN"), time.Duration(micros)*time.Microsecond)
	}

	config, err := configure()
	if err != nil {
		return err
	}
	app, err := processor.New(g, config)
	if err != nil {
		return err
	}
	if path := os.Getenv("PROFILE"); path != "" {
		if err := profile(path); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if config.HotKeys {
		go watch(app)
	}
	return app.Run(ctx)
}

func configure() (processor.Config, error) {
	interval, intervalErr := number("COMMIT_MS")
	memory, memoryErr := number("MEMORY_MIB")
	return processor.Config{
		Brokers: []string{os.Getenv("BROKERS")}, StateDir: os.Getenv("STATE_DIR"),
		CommitInterval: time.Duration(interval) * time.Millisecond, Memory: memory << 20, HotKeys: os.Getenv("WATCHED") != "",
	}, errors.Join(intervalErr, memoryErr)
}

// number returns that in a variable, or zero if it is not set.
func number(name string) (int64, error) {
	n, err := strconv.ParseInt(cmp.Or(os.Getenv(name), "0"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return n, nil
}

func profile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(file)
}

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// A job is one instance of a contender, as a child process.
type job struct {
	command           string
	app, in, out, dir string
	instance          int

	process *exec.Cmd
	exited  chan struct{}
}

func (b *bench) newJob(ctx context.Context, command, in string) (*job, error) {
	dir, err := os.MkdirTemp("", "caddis-bench-")
	if err != nil {
		return nil, err
	}
	app := filepath.Base(dir)
	j := &job{command: command, app: app, in: in, out: app + "-out", dir: dir}
	return j, b.createTopic(ctx, j.out)
}

// sibling returns another instance of the same app, not yet started.
func (j *job) sibling(instance int) *job {
	return &job{command: j.command, app: j.app, in: j.in, out: j.out, dir: j.dir, instance: instance}
}

func (j *job) stateDir() string { return filepath.Join(j.dir, fmt.Sprint("state-", j.instance)) }
func (j *job) logPath() string  { return j.dir + ".log" }

func (b *bench) launch(j *job) error {
	log, err := os.OpenFile(j.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process, exited := exec.Command("sh", "-c", "exec "+j.command), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	process.Env = append(os.Environ(), "BROKERS="+b.jobBrokers, "JOB="+b.workload, "APP="+j.app,
		"IN="+j.in, "OUT="+j.out, "STATE_DIR="+j.stateDir())
	if err := process.Start(); err != nil {
		return err
	}
	go func() { _ = process.Wait(); close(exited) }()
	j.process, j.exited = process, exited
	return nil
}

func (j *job) stop(signal syscall.Signal) {
	if j.process == nil {
		return
	}
	_ = j.process.Process.Signal(signal) // it may have exited already
	select {
	case <-j.exited:
	case <-time.After(time.Minute):
		_ = j.process.Process.Kill()
		<-j.exited
	}
}

type usage struct {
	cpu                  float64 // seconds
	residentMiB, peakMiB uint64
}

func (j *job) usage() usage {
	proc, _ := procfs.NewProc(j.process.Process.Pid) // an exited job is reported by await
	stat, _ := proc.Stat()
	status, _ := proc.NewStatus()
	return usage{stat.CPUTime(), status.VmRSS >> 20, status.VmHWM >> 20}
}

// await polls until done reports true, the job exits or the context ends.
func (j *job) await(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; see %s", ctx.Err(), j.logPath())
		case <-j.exited:
			return fmt.Errorf("job exited; see %s", j.logPath())
		case <-time.After(25 * time.Millisecond):
		}
	}
	return nil
}

// outlast waits for d, during which the job must not exit.
func (j *job) outlast(ctx context.Context, d time.Duration) error {
	began := time.Now()
	return j.await(ctx, func() bool { return time.Since(began) > d })
}

// discard stops the job and deletes its state and every topic named after it.
func (b *bench) discard(j *job) {
	j.stop(syscall.SIGKILL)
	_ = os.RemoveAll(j.dir)
	topics, _ := b.admin.ListTopics(context.Background())
	for _, name := range topics.Names() {
		if strings.Contains(name, j.app) {
			_, _ = b.admin.DeleteTopic(context.Background(), name)
		}
	}
}

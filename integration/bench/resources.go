package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// idle measures the processor time that a job takes once it has nothing left to do.
func (b *bench) idle(ctx context.Context, j *job, in *input) (string, error) {
	const settling = 15 * time.Second // for flushes and compactions
	if err := b.launch(j); err != nil {
		return "", err
	}
	if _, err := b.reach(ctx, j, in.records); err != nil {
		return "", err
	}
	if err := j.outlast(ctx, settling); err != nil {
		return "", err
	}
	before := j.usage()
	if err := j.outlast(ctx, b.lasting); err != nil {
		return "", err
	}
	return fmt.Sprintf("idle_cpu_percent=%.2f", 100*(j.usage().cpu-before.cpu)/b.lasting.Seconds()), b.finish(ctx, j, in)
}

// soak gives a job live input for a long time, and its resident memory at the end of each fifth of that.
func (b *bench) soak(ctx context.Context, j *job, in *input) (string, error) {
	if err := b.launch(j); err != nil {
		return "", err
	}
	stopFeeding := b.trickle(ctx, in)
	var resident []uint64
	var err error
	for len(resident) < 5 && err == nil {
		err = j.outlast(ctx, b.lasting/5)
		resident = append(resident, j.usage().residentMiB)
	}
	if err = errors.Join(err, stopFeeding()); err != nil {
		return "", err
	}
	return fmt.Sprintf("records=%d resident_mib=%v peak_mib=%d", in.records, resident, j.usage().peakMiB), b.finish(ctx, j, in)
}

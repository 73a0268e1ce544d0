package cli

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkCommand times the binary from its start to its exit, on a state in four key groups.
func BenchmarkCommand(b *testing.B) {
	binary := build(b)
	for _, keys := range []int{1000, 1_000_000, 10_000_000} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			s := newSite(b, binary, 4)
			s.fill(keys)
			for _, line := range []string{"state dump", "state dump --json", "state get op customer-7", "status"} {
				b.Run(line, func(b *testing.B) {
					var peak float64
					for b.Loop() {
						peak = max(peak, s.peakMemory(append(strings.Fields(line), "--app", s.app)))
					}
					b.ReportMetric(peak, "peak-MiB")
				})
			}
		})
	}
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory runs the command. It asks /proc, since the figure in a child's rusage starts at its parent's.
func (s *site) peakMemory(args []string) (mebibytes float64) {
	cmd, ended := s.command(args...), make(chan error)
	s.must(cmd.Start())
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			s.must(err)
			return mebibytes
		case <-time.After(10 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if match := highWater.FindSubmatch(status); match != nil {
				kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
				mebibytes = kibibytes / 1024
			}
		}
	}
}

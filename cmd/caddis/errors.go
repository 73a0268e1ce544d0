package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caddis-go/caddis/admin"
)

// The exit codes.
const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitRefused     = 3
	exitNotFound    = 4
	exitInterrupted = 130
)

type usageError struct{ error }

var (
	errNotConfirmed = errors.New("nothing was changed")
	errNoEntry      = errors.New("no entry")
)

// inFlags rewords the cures that the library gives to programmers. Where two match at one place, the first wins.
var inFlags = strings.NewReplacer(
	"check that kgo.DialTLSConfig and kgo.SASL in Config.Kafka match", "check that --tls and the other --tls-* and --sasl-* flags match",
	"the credentials given to kgo.SASL in Config.Kafka", "--sasl-user, the password and --sasl-mechanism",
	"give kgo.SASL a mechanism", "give a --sasl-mechanism",
	"remove kgo.SASL from Config.Kafka", "leave out the --sasl-* flags",
	"give kgo.DialTLSConfig the cluster's certificate authority and server name",
	"give the cluster's certificate authority with --tls-ca, or the name in its certificate with --tls-server-name",
	"Config.Brokers or Config.Kafka", "--brokers",
	"Config.Brokers", "--brokers",
	"set ResetOptions.KeyGroups", "give --key-groups",
	"skip the lost input instead", "run caddis skip --lost instead",
)

// report prints an error, and returns the exit code for it.
func (c *cli) report(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil || errors.Is(err, syscall.EPIPE) && c.outputFailed { // its reader has had enough
		return exitDone
	}
	code, text := exitFailed, inFlags.Replace(err.Error())
	_, isUsage := errors.AsType[usageError](err)
	switch {
	case ctx.Err() != nil && c.changing:
		code, text = exitInterrupted, "interrupted; run the same command again to finish"
	case ctx.Err() != nil:
		code, text = exitInterrupted, "interrupted"
	case isUsage:
		code, text = exitUsage, fmt.Sprintf("%s\nRun \"%s --help\" for usage.", text, cmd.CommandPath())
	case errors.Is(err, admin.ErrRunning), errors.Is(err, errNotConfirmed):
		code = exitRefused
	case errors.Is(err, admin.ErrNoApp), errors.Is(err, admin.ErrNoState), errors.Is(err, errNoEntry):
		code = exitNotFound
	case c.changing:
		text += "\nRun the same command again to finish."
	}
	prefix := "caddis: "
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintln(c.err, prefix+escaped(line))
		prefix = "  "
	}
	return code
}

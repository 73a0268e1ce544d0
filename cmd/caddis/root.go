package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/caddis-go/caddis/admin"
)

// A console is what the process has of the outside.
type console struct {
	in       io.Reader
	out, err io.Writer
	getenv   func(string) string
}

// A cli is one run of the command.
type cli struct {
	console
	connection
	app     string
	json    bool
	timeout time.Duration
	bar     progressBar
	cluster admin.Config // once connected

	started      bool // the command line has been accepted
	changing     bool // a plan is being applied
	outputFailed bool
}

// run returns the exit code.
func run(ctx context.Context, args []string, con console) int {
	c := &cli{console: con, bar: progressBar{to: con.err}}
	root := c.root()
	root.SetArgs(append([]string{}, args...)) // nil would stand for the process's
	root.SetOut(con.out)
	root.SetErr(con.err)
	cmd, err := root.ExecuteContextC(ctx)
	c.bar.clear()
	if err != nil && !c.started {
		err = usageError{err}
	}
	return c.report(ctx, cmd, err)
}

func (c *cli) root() *cobra.Command {
	root := group("caddis", "Look into Caddis apps, repair them, and save and restore their state",
		c.statusCommand(), c.stateCommand(), c.skipCommand(), c.resetCommand(), c.deleteCommand(), c.savepointCommand())
	root.SilenceErrors, root.SilenceUsage = true, true
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	flags := root.PersistentFlags()
	flags.StringVar(&c.app, "app", "", "the app's `name`, which is that of its graph")
	flags.BoolVar(&c.json, "json", false, "print JSON instead of text")
	flags.DurationVar(&c.timeout, "timeout", 0, "give up after this `duration`, such as 30s (default: wait for brokers that are away)")
	c.declare(flags)
	return root
}

// group returns a command that only has others. Unlike cobra's default, it fails on one that is mistyped.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	g := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	g.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %q?", args[0], similar[0])
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	g.AddCommand(commands...)
	return g
}

type runner = func(*cobra.Command, []string) error

// action returns what cobra runs for a command.
func (c *cli) action(do func(ctx context.Context, args []string) error) runner {
	return func(cmd *cobra.Command, args []string) error {
		c.started = true
		if c.timeout <= 0 {
			return do(cmd.Context(), args)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), c.timeout)
		defer cancel()
		err := do(ctx, args)
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("gave up after the --timeout of %v: %w", c.timeout, err)
		}
		return err
	}
}

// onCluster is action for a command that needs a connection.
func (c *cli) onCluster(do func(ctx context.Context, client *admin.Client, args []string) error) runner {
	return c.action(func(ctx context.Context, args []string) (err error) {
		if c.cluster, err = c.config(); err != nil {
			return err
		}
		client, err := admin.Connect(ctx, c.cluster)
		if err != nil && c.padded {
			return fmt.Errorf("%w\nThe password begins or ends with white space, which counts as part of it", err)
		} else if err != nil {
			return err
		}
		defer client.Close()
		return do(ctx, client, args)
	})
}

// onApp is onCluster for a command that needs --app.
func (c *cli) onApp(do func(ctx context.Context, client *admin.Client, args []string) error) runner {
	connected := c.onCluster(do)
	return func(cmd *cobra.Command, args []string) error {
		if c.app == "" {
			return errors.New("no --app; give the app's name, which \"caddis status\" lists")
		}
		return connected(cmd, args)
	}
}

func (c *cli) config() (admin.Config, error) {
	brokers, options, err := c.resolve(c.getenv)
	if err != nil {
		return admin.Config{}, usageError{err}
	}
	untimed := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	log := slog.New(slog.NewTextHandler(c.bar.beside(c.err), &slog.HandlerOptions{ReplaceAttr: untimed}))
	return admin.Config{Brokers: brokers, Kafka: options, Logger: log}, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddis-go/caddis/admin"
	"github.com/caddis-go/caddis/processor/savepoint"
)

func (c *cli) savepointCommand() *cobra.Command {
	return group("savepoint", "Copy an app's state to files, and back", c.createCommand(), c.restoreCommand(), c.inspectCommand())
}

func (c *cli) showPhase(p savepoint.Progress) { c.bar.show(string(p.Phase), p.Done, p.Total) }

func (c *cli) savepointApp() savepoint.App {
	return savepoint.App{Name: c.app, Brokers: c.cluster.Brokers, Kafka: c.cluster.Kafka, Logger: c.cluster.Logger}
}

func (c *cli) createCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "create DIR",
		Short:   "Save an app's state to a directory, while it runs or not",
		Example: "  caddis savepoint create --brokers localhost:9092 --app shop backups/monday",
		Args:    cobra.ExactArgs(1),
		RunE: c.onApp(func(ctx context.Context, client *admin.Client, args []string) error {
			if err := client.Check(ctx, c.app); err != nil {
				return err
			}
			info, err := savepoint.Create(ctx, c.savepointApp(), args[0], savepoint.CreateOptions{Progress: c.showPhase})
			if err != nil {
				return err
			}
			return c.answer(info, func(p *page) { describeSavepoint(p, args[0], info) })
		}),
	}
}

func (c *cli) inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect DIR",
		Short: "Verify a savepoint and show what it holds; this needs no Kafka",
		Args:  cobra.ExactArgs(1),
		RunE: c.action(func(ctx context.Context, args []string) error {
			info, err := savepoint.Inspect(ctx, args[0], savepoint.InspectOptions{Progress: c.showPhase})
			if err != nil {
				return err
			}
			return c.answer(info, func(p *page) { describeSavepoint(p, args[0], info) })
		}),
	}
}

func describeSavepoint(p *page, dir string, info *savepoint.Info) {
	p.line("%s holds a savepoint of %s from %s.", dir, info.App, shownTime(info.Created))
	p.line("Key groups: %d. Entries: %d. Bytes: %d. Format: %d.", info.KeyGroups, info.Entries, info.Size, info.Format)
	table(p, "OPERATOR\tSTATE\tSHAPE\tKEYS\tELEMENTS\tBYTES", info.States, func(s savepoint.State) []any {
		return []any{shown(s.Operator), shown(s.Name), s.Shape, s.Keys, s.Elements, s.Bytes}
	})
	table(p, "INPUT\tPARTITION\tOFFSET\tWATERMARK", info.Inputs, func(in savepoint.Input) []any {
		return []any{in.Topic, in.Partition, in.Offset, shownTime(in.Watermark)}
	})
	table(p, "SHUFFLE\tRECORDS IN FLIGHT", info.Shuffles, func(s savepoint.Shuffle) []any { return []any{s.Name, s.InFlight} })
}

func (c *cli) restoreCommand() *cobra.Command {
	var moves []string
	options := savepoint.RestoreOptions{Replace: true, Progress: c.showPhase}
	cmd := &cobra.Command{
		Use:     "restore DIR",
		Short:   "Make a savepoint the state of a stopped app, or of a new one",
		Example: "  caddis savepoint restore --brokers localhost:9092 --app shop --key-groups 12 backups/monday",
		Args:    cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) (err error) {
			options.Inputs, err = parseMoves(moves)
			return err
		},
	}
	consent := c.newConsent(cmd)
	cmd.RunE = c.onApp(func(ctx context.Context, _ *admin.Client, args []string) error {
		options.Confirm = func(plan *savepoint.Plan) error {
			return consent.get(ctx, proposal{Steps: plan.Steps, Notes: plan.Notes})
		}
		_, err := savepoint.Restore(ctx, c.savepointApp(), args[0], options)
		return consent.conclude(err)
	})
	flags := cmd.Flags()
	flags.IntVar(&options.KeyGroups, "key-groups", 0,
		"move the state to this `number` of key groups; each input that feeds keyed state must have as many partitions")
	flags.StringArrayVar(&moves, "input", nil,
		"`old=new`: the app will read the topic new instead of old, whose unread records are carried over; old= drops them")
	flags.BoolVar(&options.AnyOrder, "any-order", false, "rescale even if the order of a key's unread records cannot be told")
	flags.StringVar((*string)(&options.Offsets), "offsets", "",
		"`where` to go on in an input that is not the very topic that was read: same, group, earliest or latest")
	return cmd
}

func parseMoves(moves []string) (map[string]string, error) {
	inputs := map[string]string{}
	for _, move := range moves {
		from, to, ok := strings.Cut(move, "=")
		if !ok || from == "" || strings.ContainsAny(to, ",=") {
			return nil, fmt.Errorf("--input %q is not old=new; repeat the flag for several topics", move)
		}
		if _, twice := inputs[from]; twice {
			return nil, errors.New("--input names the topic " + from + " twice")
		}
		inputs[from] = to
	}
	return inputs, nil
}

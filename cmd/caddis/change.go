package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/caddis-go/caddis/admin"
)

func (c *cli) skipCommand() *cobra.Command {
	var (
		topic     string
		partition int32
		offset    int64
		lost      bool
	)
	cmd := c.changeCommand(&cobra.Command{
		Use:   "skip {--topic T --partition P --offset O | --lost [--topic T]}",
		Short: "Skip the record on which an app has stopped, or input that is lost",
		Long: "Skip the record that an app's error names. Only the record on which the app rests can be skipped.\n" +
			"With --lost, go on with what the inputs have now, where unread records were deleted or a topic was made anew.",
		Example: "  caddis skip --brokers localhost:9092 --app shop --topic orders --partition 3 --offset 41",
	}, func(ctx context.Context, client *admin.Client) (*admin.Plan, error) {
		if lost {
			return client.PlanSkipLost(ctx, c.app, topic)
		}
		return client.PlanSkip(ctx, c.app, topic, partition, offset)
	})
	flags := cmd.Flags()
	flags.StringVar(&topic, "topic", "", "the record's `topic`")
	flags.Int32Var(&partition, "partition", 0, "its partition's `number`")
	flags.Int64Var(&offset, "offset", 0, "its own `offset`")
	flags.BoolVar(&lost, "lost", false, "skip input that no longer exists, and nothing else")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch partition, offset := flags.Changed("partition"), flags.Changed("offset"); {
		case lost && (partition || offset):
			return errors.New("--lost takes no --partition or --offset")
		case !lost && (topic == "" || !partition || !offset):
			return errors.New("give --topic, --partition and --offset as the app's error names them, or --lost")
		}
		return nil
	}
	return cmd
}

func (c *cli) resetCommand() *cobra.Command {
	var options admin.ResetOptions
	cmd := c.changeCommand(&cobra.Command{
		Use:   "reset",
		Short: "Discard an app's state, so that it reads its inputs again",
		Long:  "Discard an app's state, so that it reads its inputs again. Its outputs stay, and instances may keep their state directories.",
	}, func(ctx context.Context, client *admin.Client) (*admin.Plan, error) {
		plan, err := client.PlanReset(ctx, c.app, options)
		if errors.Is(err, admin.ErrNoApp) && !options.Vanished {
			err = fmt.Errorf("%w\nIf the name is right, and its changelog and group are gone, add --vanished --key-groups N", err)
		}
		return plan, err
	})
	cmd.Flags().IntVar(&options.KeyGroups, "key-groups", 0, "their `number` from now on (default: what the inputs need, or as before)")
	cmd.Flags().BoolVar(&options.Vanished, "vanished", false, "go ahead even if Kafka has neither the app's changelog nor its group")
	return cmd
}

func (c *cli) deleteCommand() *cobra.Command {
	return c.changeCommand(&cobra.Command{
		Use:   "delete",
		Short: "Delete an app's state, its own topics and its group",
		Long:  "Delete an app's changelog, the other topics that Caddis made for it, and its group. Inputs and outputs stay.",
	}, func(ctx context.Context, client *admin.Client) (*admin.Plan, error) {
		return client.PlanDelete(ctx, c.app)
	})
}

// changeCommand completes a command that makes a plan, has it confirmed and applies it.
func (c *cli) changeCommand(cmd *cobra.Command, makePlan func(context.Context, *admin.Client) (*admin.Plan, error)) *cobra.Command {
	consent := c.newConsent(cmd)
	cmd.Args = cobra.NoArgs
	cmd.RunE = c.onApp(func(ctx context.Context, client *admin.Client, _ []string) error {
		plan, err := makePlan(ctx, client)
		if err != nil {
			return err
		}
		if err = consent.get(ctx, proposal{Steps: plan.Steps, Notes: plan.Notes, Record: recordOf(plan.Record)}); err == nil {
			err = plan.Apply(ctx)
		}
		return consent.conclude(err)
	})
	return cmd
}

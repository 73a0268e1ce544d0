package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddis-go/caddis/admin"
)

func (c *cli) stateCommand() *cobra.Command {
	return group("state", "Read an app's committed state from its changelog", c.listCommand(), c.dumpCommand(), c.getCommand())
}

func (c *cli) listCommand() *cobra.Command {
	options := admin.StatesOptions{Progress: c.bar.readingChangelog}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the states, with their kinds and codecs",
		Args:  cobra.NoArgs,
		RunE: c.onApp(func(ctx context.Context, client *admin.Client, _ []string) error {
			states, err := client.States(ctx, c.app, options)
			if err != nil {
				return err
			}
			return c.answer(map[string][]admin.State{"states": states}, func(p *page) { describeStates(p, states, options.Sizes) })
		}),
	}
	cmd.Flags().BoolVar(&options.Sizes, "sizes", false, "count entries and bytes, which reads the whole changelog")
	return cmd
}

func describeStates(p *page, states []admin.State, sizes bool) {
	heading := "OPERATOR\tSTATE\tKIND\tKEY\tMAP KEY\tVALUE"
	if sizes {
		heading += "\tENTRIES\tBYTES"
	}
	table(p, heading, states, func(s admin.State) []any {
		value := shownOrAbsent(s.Value)
		if len(s.MigratingFrom) > 0 {
			value += " (migrating from " + strings.Join(s.MigratingFrom, ", ") + ")"
		}
		row := []any{shown(s.Operator), shown(s.Name), s.Kind, shownOrAbsent(s.Key), shownOrAbsent(s.MapKey), value}
		if sizes {
			row = append(row, s.Size.Entries, s.Size.Bytes)
		}
		return row
	})
	if len(states) == 0 {
		p.line("The app has committed no state.")
	}
}

func (c *cli) dumpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "dump [OPERATOR [STATE]]",
		Short: "Print each live entry, one on a line",
		Long: "Print each live entry once. The columns are operator, state, key, place and value, with tabs between them.\n" +
			"One key group at a time is sorted in the temporary directory.",
		Example: "  caddis state dump --brokers localhost:9092 --app shop --json customer revenue",
		Args:    cobra.MaximumNArgs(2),
		RunE: c.onApp(func(ctx context.Context, client *admin.Client, args []string) error {
			_, err := c.printEntries(ctx, client, selecting(args))
			return err
		}),
	}
}

func (c *cli) getCommand() *cobra.Command {
	var inHex bool
	cmd := &cobra.Command{
		Use:   "get OPERATOR [STATE] KEY",
		Short: "Print the entries of one key",
		Long: "Print the entries of one key, from its key group alone. Write the key as its codec has it: a string, a number\n" +
			"or JSON. Put -- before one that begins with a dash.",
		Example: "  caddis state get --brokers localhost:9092 --app shop customer revenue alice",
		Args:    cobra.RangeArgs(2, 3),
		RunE: c.onApp(func(ctx context.Context, client *admin.Client, args []string) (err error) {
			selection, key := selecting(args[:len(args)-1]), args[len(args)-1]
			if selection.Key = (&admin.Datum{Bytes: []byte(key)}); inHex {
				selection.Key.Codec = "bytes"
				if selection.Key.Bytes, err = hex.DecodeString(strings.TrimPrefix(key, "0x")); err != nil {
					return usageError{fmt.Errorf("the key %q is not hexadecimal, as --hex says", key)}
				}
			}
			printed, err := c.printEntries(ctx, client, selection)
			if err == nil && !printed {
				err = fmt.Errorf("%w for the key %q", errNoEntry, key)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&inHex, "hex", false, "the key is its encoded bytes, in hexadecimal")
	return cmd
}

func selecting(names []string) admin.Selection {
	names = append(slices.Clip(names), "", "")
	return admin.Selection{Operator: names[0], State: names[1]}
}

func (c *cli) printEntries(ctx context.Context, client *admin.Client, selection admin.Selection) (printed bool, err error) {
	const chunk = 64 << 10
	var lines bytes.Buffer
	encoder := newEncoder(&lines)
	flush := func() error {
		defer lines.Reset()
		if c.json {
			return c.print(safeJSON(lines.Bytes()))
		}
		return c.print(lines.Bytes())
	}
	selection.Progress = c.bar.readingChangelog
	for entry, err := range client.Entries(ctx, c.app, selection) {
		switch {
		case err != nil:
			return printed, errors.Join(err, flush())
		case c.json:
			err = encoder.Encode(entryInJSON(entry))
		default:
			writeEntry(&lines, entry)
		}
		if printed = true; err == nil && lines.Len() >= chunk {
			err = flush()
		}
		if err != nil {
			return printed, err
		}
	}
	return printed, flush()
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddis-go/caddis/admin"
)

func (c *cli) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show an app's instances, key groups, lag and topics; without --app, list the apps",
		Example: "  caddis status --brokers localhost:9092 --app shop",
		Args:    cobra.NoArgs,
		RunE: c.onCluster(func(ctx context.Context, client *admin.Client, _ []string) error {
			if c.app == "" {
				return c.listApps(ctx, client)
			}
			status, err := client.Status(ctx, c.app)
			if err != nil {
				return err
			}
			return c.answer(status, func(p *page) { describeStatus(p, status) })
		}),
	}
}

func (c *cli) listApps(ctx context.Context, client *admin.Client) error {
	apps, err := client.Apps(ctx)
	if err != nil {
		return err
	}
	return c.answer(map[string][]string{"apps": append([]string{}, apps...)}, func(p *page) {
		table(p, "APP", apps, func(app string) []any { return []any{app} })
		if len(apps) == 0 {
			p.line("This cluster has no Caddis app that this user may read.")
		}
	})
}

func describeStatus(p *page, s admin.Status) {
	if s.Problem != "" {
		p.line("%s is %s: %s.", s.App, s.Phase, s.Problem)
	} else {
		p.line("%s is %s: %s, %s, lag %s.", s.App, s.Phase,
			counted(len(s.Instances), "instance"), counted(len(s.KeyGroups), "key group"), lagOf(s.KeyGroups...))
	}
	table(p, "INSTANCE\tHOST\tRACK\tACTIVE\tSTANDBY", s.Instances, func(i admin.Instance) []any {
		id := shownOrAbsent(i.ID)
		if i.Leaving {
			id += " (leaving)"
		}
		return []any{id, shown(i.Host), shownOrAbsent(i.Rack), ranges(i.Active), ranges(i.Standby)}
	})
	table(p, "KEY GROUP\tOWNER\tEPOCH\tLAST COMMIT\tLAG\tWATERMARK", s.KeyGroups, func(g admin.KeyGroup) []any {
		return []any{g.Number, shownOrAbsent(g.Owner), g.Epoch, shownTime(g.Committed), lagOf(g), shownTime(g.Watermark)}
	})
	table(p, "INPUT\tPARTITION\tOFFSET\tLAG\tWATERMARK\tNOTE", s.Inputs, func(in admin.Input) []any {
		return []any{in.Topic, in.Partition, in.Offset, in.Lag, shownTime(in.Watermark), noteOn(in)}
	})
	table(p, "TOPIC\tROLE\tPARTITIONS\tREPLICAS", s.Topics, func(t admin.Topic) []any { return []any{t.Name, t.Role, t.Partitions, t.Replicas} })
}

// lagOf is unknown before a first commit, since only that says what a key group reads.
func lagOf(keyGroups ...admin.KeyGroup) string {
	var lag int64
	for _, g := range keyGroups {
		if g.Committed.IsZero() {
			return "unknown"
		}
		lag += g.Lag
	}
	return strconv.FormatInt(lag, 10)
}

func noteOn(in admin.Input) string {
	switch {
	case in.Skipping:
		return cmp.Or(in.Problem, "this record") + ": to be skipped at the next start"
	case in.Problem == "" && in.CarriedFor != "":
		return "unread records of " + in.CarriedFor
	}
	return cmp.Or(in.Problem, absent)
}

func counted[N int | int64](n N, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

// ranges writes sorted numbers as in "0-3,7".
func ranges(numbers []int32) string {
	var parts []string
	for first, last := 0, 0; last < len(numbers); last++ {
		if last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			continue
		}
		part := strconv.Itoa(int(numbers[first]))
		if last > first {
			part += "-" + strconv.Itoa(int(numbers[last]))
		}
		parts, first = append(parts, part), last+1
	}
	return cmp.Or(strings.Join(parts, ","), absent)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/admin"
)

// A proposal is a change to an app, as the user gets to see it.
type proposal struct {
	App     string   `json:"app"`
	Steps   []string `json:"steps"`
	Notes   []string `json:"notes"`
	Record  *record  `json:"record,omitzero"`
	Applied bool     `json:"applied"`
}

// A consent takes one command from its plan to its outcome.
type consent struct {
	*cli
	yes, dryRun bool
	proposal    proposal
}

func (c *cli) newConsent(cmd *cobra.Command) *consent {
	k := &consent{cli: c}
	cmd.Flags().BoolVarP(&k.yes, "yes", "y", false, "go ahead without asking")
	cmd.Flags().BoolVar(&k.dryRun, "dry-run", false, "print the plan, and change nothing")
	return k
}

var errOnlyPlanned = errors.New("the plan is all there is to do")

// get returns nil if the change is to be made. The plan goes where the question does, so that no pipe can hide it.
func (k *consent) get(ctx context.Context, p proposal) error {
	p.App, p.Steps, p.Notes = k.app, append([]string{}, p.Steps...), append([]string{}, p.Notes...)
	if k.proposal = p; k.dryRun || len(p.Steps) == 0 {
		return errOnlyPlanned
	}
	var text page
	p.describe(&text)
	if _, err := k.bar.beside(k.err).Write(text.Bytes()); err != nil {
		return err
	}
	if !k.yes {
		if err := k.ask(ctx); err != nil {
			return err
		}
	}
	k.changing = true
	return nil
}

// conclude takes the error of get or of the change.
func (k *consent) conclude(err error) error {
	if errors.Is(err, errOnlyPlanned) {
		return k.answer(k.proposal, k.proposal.describe)
	} else if err != nil {
		return err
	}
	k.changing, k.proposal.Applied = false, true
	return k.answer(k.proposal, func(p *page) { p.line("Done.") })
}

func (p proposal) describe(to *page) {
	if len(p.Steps) == 0 {
		to.line("There is nothing to do for %s.", p.App)
	} else {
		to.line("The plan for %s:", p.App)
	}
	for i, step := range p.Steps {
		to.line("  %d. %s", i+1, step)
	}
	if r := p.Record; r != nil {
		to.line("       time:   %s", r.Time)
		to.line("       key:    %s", r.Key)
		to.line("       value:  %s", r.Value)
		for _, h := range r.Headers {
			to.line("       header: %s: %s", h.Key, h.Value)
		}
	}
	for _, note := range p.Notes {
		to.line("  Note: %s", note)
	}
}

// A record is one of an input, whose codecs only the app knows.
type record struct {
	Topic     string   `json:"topic"`
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Time      string   `json:"time"`
	Key       blob     `json:"key_base64"`
	Value     blob     `json:"value_base64"`
	Headers   []header `json:"headers,omitzero"`
}

type header struct {
	Key   blob `json:"key_base64"`
	Value blob `json:"value_base64"`
}

func recordOf(r *kgo.Record) *record {
	if r == nil {
		return nil
	}
	made := &record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Time: shownTime(r.Timestamp), Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		made.Headers = append(made.Headers, header{blob(h.Key), h.Value})
	}
	return made
}

type blob []byte

// String gives the start of a long one, and hexadecimal digits for what does not look like text.
func (b blob) String() string {
	const longest = 1000
	if b == nil {
		return "(null)"
	}
	start := admin.Datum{Codec: "bytes", Bytes: b[:min(len(b), longest)]}
	if utf8.Valid(b) && !strings.ContainsRune(string(start.Bytes), 0) {
		start.Codec = "string"
	}
	if len(b) > longest {
		return fmt.Sprintf("%s... (%d bytes; --json has all)", shownDatum(start), len(b))
	}
	return shownDatum(start)
}

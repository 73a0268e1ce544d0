package docs_test

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func bootstrapBank(ctx context.Context, b bank, dir string, accounts map[string]int64) error {
	w, err := savepoint.Bootstrap(ctx, b.graph, dir, 2, savepoint.Scratch{})
	if err != nil {
		return err
	}
	defer w.Close()
	for name, cents := range accounts {
		err := savepoint.Write(w, b.op, name, func(c *processor.Context[string]) error {
			b.balance.Add(c, cents)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := w.StartAt("deposits", map[int32]int64{0: 5120, 1: 4877}); err != nil {
		return err
	}
	return w.Commit()
}

func totalOfBank(ctx context.Context, b bank, dir string) (total int64, err error) {
	r, err := savepoint.Open(ctx, b.graph, dir, savepoint.Scratch{})
	if err != nil {
		return 0, err
	}
	defer r.Close()
	err = savepoint.ReadAll(r, b.op, func(c *processor.Context[string]) error {
		cents, _ := b.balance.Get(c)
		total += cents
		return nil
	})
	return total, err
}

type numberedBank struct {
	graph   *processor.Graph
	op      *processor.Operator[int64]
	balance *state.Value[int64, int64]
}

func newNumberedBank() numberedBank {
	g := processor.NewGraph("bank")
	op := processor.NewOperator(g, "accounts", codec.Int64)
	processor.KeyBy(processor.From(g, deposits), func(n int64) int64 { return n }).Shuffle("number", codec.Int64, codec.Int64).
		Process(op, func(*processor.Context[int64], int64) error { return nil })
	return numberedBank{g, op, state.NewValue(op, "balance", codec.Int64)}
}

func renumberBank(ctx context.Context, r *savepoint.Reader, old bank, next numberedBank, from, to string) error {
	w, err := savepoint.Derive(ctx, next.graph, from, to, savepoint.DeriveOptions{Without: []string{"accounts"}})
	if err != nil {
		return err
	}
	defer w.Close()
	err = savepoint.ReadAll(r, old.op, func(c *processor.Context[string]) error {
		cents, ok := old.balance.Get(c)
		number, err := strconv.ParseInt(c.Key(), 10, 64)
		if !ok || err != nil {
			return err
		}
		return savepoint.Write(w, next.op, number, func(c *processor.Context[int64]) error {
			next.balance.Put(c, cents)
			return nil
		})
	})
	if err != nil {
		return err
	}
	return w.Commit()
}

func TestBankIsBootstrappedReadAndRenumbered(t *testing.T) {
	ctx, old, next, from, to := t.Context(), newBank(), newNumberedBank(), filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	if err := bootstrapBank(ctx, old, from, map[string]int64{"7": 100, "8": 20}); err != nil {
		t.Fatal(err)
	}
	if total, err := totalOfBank(ctx, old, from); total != 120 || err != nil {
		t.Fatalf("the total is %d, %v", total, err)
	}
	r, err := savepoint.Open(ctx, old.graph, from, savepoint.Scratch{})
	if err == nil {
		err = errors.Join(renumberBank(ctx, r, old, next, from, to), r.Close())
	}
	if err == nil {
		r, err = savepoint.Open(ctx, next.graph, to, savepoint.Scratch{})
	}
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var cents int64
	err = savepoint.Read(r, next.op, 7, func(c *processor.Context[int64]) error { cents, _ = next.balance.Get(c); return nil })
	if cents != 100 || err != nil {
		t.Errorf("account 7 has %d, %v", cents, err)
	}
}

package sorted

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestSpoolGivesTheLatestOfEachKeyInOrder(t *testing.T) {
	for name, test := range map[string]struct{ changes, restEvery, leastRuns int }{
		"empty":        {0, 1, 0},
		"in memory":    {100, 1000, 0},
		"a few runs":   {3000, 10_000, 3},
		"two levels":   {3000, 10, fanIn + 1},
		"three levels": {fanIn*fanIn + 50, 1, fanIn*fanIn + 1},
	} {
		t.Run(name, func(t *testing.T) {
			random, dir, budget := rand.New(rand.NewPCG(1, 2)), t.TempDir(), &Budget{Bytes: 1}
			spool, model := NewSpool(filepath.Join(dir, "spool"), budget), map[string]string{}
			for i := 1; i <= test.changes; i++ {
				key, value := fmt.Append(nil, "key", random.IntN(500)), bytes.Repeat([]byte{byte(i)}, random.IntN(3)*100)
				if model[string(key)] = string(value); random.IntN(4) == 0 {
					delete(model, string(key))
					value = nil
				}
				if err := spool.Add(key, value); err != nil {
					t.Fatal(err)
				}
				if i%test.restEvery == 0 {
					if err := spool.Rest(); err != nil {
						t.Fatal(err)
					}
				}
			}
			if len(spool.runs) < test.leastRuns {
				t.Fatalf("only %d runs", len(spool.runs))
			}
			var keys []string
			got := map[string]string{}
			err := spool.Drain(func(key, value []byte) error {
				keys, got[string(key)] = append(keys, string(key)), string(value)
				return nil
			})
			if err != nil || !maps.Equal(got, model) || !slices.Equal(keys, slices.Sorted(maps.Keys(model))) {
				t.Errorf("got %d keys and %v, which differ from the model's %d", len(keys), err, len(model))
			}
			if left, _ := os.ReadDir(dir); len(left) > 0 || budget.filling.Load() != 0 {
				t.Errorf("the spool has left %v, and %d shares of the budget", left, budget.filling.Load())
			}
		})
	}
}

func TestSpoolNoticesADamagedFile(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"altered": func(data []byte) []byte { return bytes.Replace(data, []byte("value"), []byte("vague"), 1) },
		"emptied": func([]byte) []byte { return nil },
	} {
		spool := NewSpool(filepath.Join(t.TempDir(), "spool"), &Budget{})
		err := errors.Join(spool.Add([]byte("key"), []byte("value")), spool.Rest())
		data, readErr := os.ReadFile(spool.path)
		if err := errors.Join(err, readErr, os.WriteFile(spool.path, damage(data), 0o600)); err != nil {
			t.Fatal(err)
		}
		if err := spool.Drain(func(_, _ []byte) error { return nil }); !errors.Is(err, errSpool) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

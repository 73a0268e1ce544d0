package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
)

// fillMemory writes rounds of a thousand entries of 1 KiB that do not compress, and returns the last round's.
func fillMemory(s *Store, rounds int, key func(round, i int) []byte) (*Changes, error) {
	noise, value, changes := rand.NewChaCha8([32]byte{}), make([]byte, 1100), new(Changes)
	for round := range rounds {
		changes.Reset()
		for i := range 1000 {
			_, _ = noise.Read(value)
			changes.Add(key(round, i), value)
		}
		if err := s.KeyGroup(0).Apply(changes, Checkpoint{Offset: int64(round + 1)}); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func TestInMemoryTakesEndlessOverwrites(t *testing.T) {
	s, err := Open(Options{InMemory: 2 << 20})
	if err != nil {
		t.Fatal(err)
	}
	last, err := fillMemory(s, 40, func(_, i int) []byte { return fmt.Append(nil, i) })
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range last.All() {
		if got, _, err := s.KeyGroup(0).Get(nil, key); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("key %s has the wrong value, or: %v", key, err)
		}
	}
	if err := s.Close(); err != nil || s.inMemory.used.Load() != 0 {
		t.Errorf("Close gave %v, and left %d bytes", err, s.inMemory.used.Load())
	}
}

func TestInMemoryFailsAtItsLimit(t *testing.T) {
	s, err := Open(Options{InMemory: 4 << 20})
	if err != nil {
		t.Fatal(err)
	}
	_, err = fillMemory(s, 40, func(round, i int) []byte { return fmt.Append(nil, round, " ", i) })
	if rounds := s.KeyGroup(0).Checkpoint().Offset; !errors.Is(err, ErrOverBudget) || rounds < 4 || rounds > 6 {
		t.Errorf("after %d MiB, Apply gave %v", rounds, err)
	}
	if err := s.Close(); !errors.Is(err, ErrOverBudget) || s.inMemory.used.Load() != 0 {
		t.Errorf("Close gave %v, and left %d bytes", err, s.inMemory.used.Load())
	}
}

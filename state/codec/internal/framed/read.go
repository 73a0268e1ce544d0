package framed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/caddis-go/caddis/internal/coding"
)

const (
	maxImports          = 1000 // of one schema, at any depth
	maxUnknownPerSecond = 50

	// A registry's servers learn of a new id one after another, so the record that has it may be quicker. Registries
	// count ids up, and one above maxLikelyID comes from bytes that are no header.
	newIDPatience = 5 * time.Second
	maxLikelyID   = 1 << 24
)

func (l *Link[R]) fetchReader(id int) (reader R, err error) {
	if l.unknown.spent() {
		return reader, coding.Temporary(fmt.Errorf("schema id %d has to wait: over %d ids in a second were unknown to the registry",
			id, maxUnknownPerSecond))
	}
	ctx, cancel := l.withTimeout(context.Background())
	defer cancel()
	schema, err := l.subject.Client.SchemaByID(ctx, id)
	switch {
	case hasCode(err, sr.ErrSchemaNotFound):
		l.unknown.spend()
		return reader, l.notFound(ctx, id)
	case err != nil:
		return reader, coding.Temporary(fmt.Errorf("fetching schema id %d: %w", id, explain(err)))
	}
	writer, err := l.document(ctx, schema)
	if err == nil {
		reader, err = l.format.Reader(writer)
	}
	if err != nil {
		return reader, fmt.Errorf("schema id %d: %w", id, err)
	}
	return reader, nil
}

// notFound blames the record only if the registry knows the subject. One that does not is the wrong registry, or has
// come back empty, and would make every record look bad.
func (l *Link[R]) notFound(ctx context.Context, id int) error {
	unknown := fmt.Errorf("the registry has no schema with id %d", id)
	_, err := l.subject.Client.SubjectVersions(sr.WithParams(ctx, sr.ShowDeleted), l.subject.Name)
	switch {
	case err == nil && l.mayBeNew(id):
		return coding.Temporary(fmt.Errorf("%w, but it may be new", unknown))
	case err == nil:
		return unknown
	case hasCode(err, sr.ErrSubjectNotFound):
		return coding.Temporary(fmt.Errorf("%w, and no subject %q: check that it is the producers' registry, and the subject's name",
			unknown, l.subject.Name))
	default:
		return coding.Temporary(fmt.Errorf("%w; checking subject %q: %w", unknown, l.subject.Name, explain(err)))
	}
}

func (l *Link[R]) mayBeNew(id int) bool {
	if id > maxLikelyID {
		return false
	}
	since, _ := l.missed.Get(id) // which cannot fail
	return time.Since(since) < newIDPatience
}

// document checks a registered schema's type, and fetches its imports if the format needs them.
func (l *Link[R]) document(ctx context.Context, schema sr.Schema) (*Document, error) {
	switch {
	case schema.Schema == "":
		return nil, coding.Temporary(errors.New("the answer holds no schema: check the registry's URL"))
	case schema.Type != l.format.Type:
		return nil, fmt.Errorf("the schema is of type %v, and the codec is for %v", schema.Type, l.format.Type)
	}
	root := &Document{Text: schema.Schema}
	if !l.format.NeedsImports {
		return root, nil
	}
	return root, coding.Temporary(l.fetchImports(ctx, root, schema.References, map[sr.SchemaReference]bool{}))
}

// fetchImports gives each document once, to the first that refers to it, so the result is a tree.
func (l *Link[R]) fetchImports(ctx context.Context, into *Document, refs []sr.SchemaReference, seen map[sr.SchemaReference]bool) error {
	for _, ref := range refs {
		if seen[ref] {
			continue
		}
		if len(seen) == maxImports {
			return fmt.Errorf("it refers to over %d other schemas", maxImports)
		}
		found, err := l.subject.Client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), ref.Subject, ref.Version)
		if err != nil {
			return fmt.Errorf("fetching version %d of subject %q, which it refers to: %w", ref.Version, ref.Subject, explain(err))
		}
		imported := &Document{Name: ref.Name, Text: found.Schema.Schema}
		seen[ref], into.Imports = true, append(into.Imports, imported)
		if err := l.fetchImports(ctx, imported, found.References, seen); err != nil {
			return err
		}
	}
	return nil
}

// An allowance keeps records full of random ids from becoming a storm of requests.
type allowance struct {
	mu    sync.Mutex
	since time.Time
	used  int
}

func (a *allowance) spent() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.since) >= time.Second {
		a.since, a.used = time.Now(), 0
	}
	return a.used >= maxUnknownPerSecond
}

func (a *allowance) spend() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used++
}

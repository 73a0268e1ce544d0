package framed

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

// findHeader asks the registry what the codec's values must start with, and keeps the answer.
func (l *Link[R]) findHeader(ctx context.Context) ([]byte, error) {
	ctx, cancel := l.withTimeout(ctx)
	defer cancel()
	header, err := l.chooseHeader(ctx)
	if err != nil {
		return nil, fmt.Errorf("finding the schema id for subject %q: %w", l.subject.Name, err)
	}
	l.header.Store(&header)
	return header, nil
}

func (l *Link[R]) chooseHeader(ctx context.Context) ([]byte, error) {
	if id := l.subject.ID; id != 0 {
		schema, err := l.subject.Client.SchemaByID(ctx, id)
		if err != nil {
			return nil, explain(err)
		}
		return l.headerFor(ctx, sr.SubjectSchema{ID: id, Schema: schema})
	}
	own, err := l.locate(ctx, l.subject.Name, l.format.Own, map[*Document]sr.SubjectSchema{})
	switch {
	case err == nil:
		return l.headerFor(ctx, own)
	case !l.subject.Register && hasCode(err, sr.ErrSubjectNotFound, sr.ErrSchemaNotFound, sr.ErrInvalidSchema):
		return l.oldestThatFits(ctx)
	default:
		return nil, explain(err)
	}
}

// locate looks up or registers a document, after its imports. Those go under subjects of their own names, as Java's do.
func (l *Link[R]) locate(ctx context.Context, subject string, doc *Document, done map[*Document]sr.SubjectSchema) (sr.SubjectSchema, error) {
	if found, ok := done[doc]; ok {
		return found, nil
	}
	schema := sr.Schema{Type: l.format.Type, Schema: doc.Text}
	for _, imported := range doc.Imports {
		found, err := l.locate(ctx, imported.Name, imported, done)
		if err != nil {
			return found, err
		}
		schema.References = append(schema.References, sr.SchemaReference{Name: imported.Name, Subject: imported.Name, Version: found.Version})
	}
	// Looking first means that a schema which is there needs no right to write.
	found, err := l.subject.Client.LookupSchema(ctx, subject, schema)
	if l.subject.Register && hasCode(err, sr.ErrSubjectNotFound, sr.ErrSchemaNotFound) {
		if _, err = l.subject.Client.RegisterSchema(ctx, subject, schema, -1, -1); err == nil {
			found, err = l.subject.Client.LookupSchema(ctx, subject, schema)
		}
	}
	done[doc] = found
	return found, err
}

// oldestThatFits finds a schema that was registered in other words. The oldest stays the same as versions are added.
func (l *Link[R]) oldestThatFits(ctx context.Context) ([]byte, error) {
	versions, err := l.subject.Client.SubjectVersions(ctx, l.subject.Name)
	if err != nil && !hasCode(err, sr.ErrSubjectNotFound) {
		return nil, explain(err)
	}
	slices.Sort(versions)
	reason := errors.New("the subject does not exist")
	for _, version := range versions {
		candidate, err := l.subject.Client.SchemaByVersion(ctx, l.subject.Name, version)
		if err != nil {
			return nil, explain(err)
		}
		header, err := l.headerFor(ctx, candidate)
		if _, failedRequest := errors.AsType[*requestError](err); err == nil || failedRequest {
			return header, err
		}
		reason = fmt.Errorf("no version fits; in the latest, %w", err)
	}
	return nil, fmt.Errorf("%w: register the codec's schema, or let the codec do so with Subject.Registering", reason)
}

func (l *Link[R]) headerFor(ctx context.Context, registered sr.SubjectSchema) ([]byte, error) {
	doc, err := l.document(ctx, registered.Schema)
	if err != nil {
		return nil, err
	}
	if registered.ID <= 0 {
		return nil, errors.New("the answer holds no schema id: check the registry's URL")
	}
	suffix, err := l.format.Fit(doc)
	if err != nil {
		return nil, fmt.Errorf("schema id %d: %w", registered.ID, err)
	}
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), suffix...), nil
}

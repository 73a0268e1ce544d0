package keyed

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caddis-go/caddis/internal/coding"
)

// FieldTypes has, for each place in a codec's values, all types that it has been written with.
type FieldTypes map[string][]string

func typesOf(fields coding.Fields) FieldTypes {
	types := FieldTypes{}
	for path, kind := range fields.Types {
		types[path] = []string{kind}
	}
	return types
}

// with returns the union, and changes neither.
func (f FieldTypes) with(other FieldTypes) FieldTypes {
	union := FieldTypes{}
	maps.Copy(union, f)
	for path, kinds := range other {
		union[path] = appendNew(union[path], kinds...)
	}
	return union
}

// readBy returns an error if the declared fields would misread one of these.
func (f FieldTypes) readBy(declared coding.Fields, slot *Slot) error {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		now, ok := declared.TypeAt(path)
		if !ok {
			continue
		}
		i := slices.IndexFunc(f[path], func(stored string) bool { return !coding.Reads(now, stored) })
		if i < 0 {
			continue
		}
		err := fmt.Errorf("%v was stored with value%s as %s, but is now declared with it as %s; to migrate, %s", slot, path, f[path][i],
			now, cmp.Or(slot.Migration, migrateFields))
		if slices.Contains(f[path], now) {
			return fmt.Errorf("%w: %w", ErrSuperseded, err)
		}
		return err
	}
	return nil
}

const migrateFields = "give it the codec codec.Migrate(old, codec.Version(n, new), convert)"

// lostBy returns the paths that the declared fields would lose, without those that lie within another.
func (f FieldTypes) lostBy(declared coding.Fields) (lost []string) {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		leadsThrough := func(outer string) bool { _, ok := coding.CutPath(path, outer); return ok }
		if !slices.ContainsFunc(lost, leadsThrough) && declared.Loses(path) {
			lost = append(lost, path)
		}
	}
	return lost
}

// keptBy returns an error if writing the state back as declared would lose a stored field. A reader need not ask.
func (l *Listing) keptBy(slot *Slot) error {
	for _, c := range l.held() {
		declared, _ := slot.fieldsOf(c.Value)
		var names []string
		for _, path := range c.Fields.lostBy(declared) {
			names = append(names, strconv.Quote(coding.FieldName(path)))
		}
		if list := strings.Join(names, ", "); list != "" {
			return fmt.Errorf("%v was stored with %s in its values, which the codec %s now lacks and would lose; if %w, run the newer code; "+
				"if the data may go, wrap the codec in codec.DropFields(c, %[2]s); after a renaming, keep the stored name in a tag or alias, or %[5]s",
				slot, list, c.Value, ErrSuperseded, cmp.Or(slot.Migration, migrateFields))
		}
	}
	return nil
}

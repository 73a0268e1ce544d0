package processortest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"time"
)

// A Source makes the choices that a generated value follows from. A counter-example is made smaller by generating it again
// from smaller choices, so a generator must depend on nothing else.
type Source struct {
	choices   []uint64
	used      int
	random    *rand.Rand // makes further choices; without it they are zero
	bits      int        // that most of them stay within
	nonFinite bool
}

// choose returns a number up to and including most.
func (s *Source) choose(most uint64) uint64 {
	if s.used == len(s.choices) {
		if s.random == nil {
			return 0
		}
		limit := most
		if s.random.IntN(4) > 0 { // small numbers meet as equals, which is where faults hide
			limit = min(most, 1<<s.bits)
		}
		choice := s.random.Uint64()
		if limit < math.MaxUint64 {
			choice %= limit + 1
		}
		s.choices = append(s.choices, choice)
	}
	s.used++
	return min(s.choices[s.used-1], most)
}

// Int returns a number from least to most. Those nearer to zero count as smaller.
func (s *Source) Int(least, most int) int { return int(s.between(int64(least), int64(most))) }

func (s *Source) between(least, most int64) int64 {
	switch {
	case least > most:
		panic(fmt.Errorf("there is no number from %d to %d", least, most))
	case least >= 0:
		return least + int64(s.choose(uint64(most-least)))
	case most <= 0:
		return most - int64(s.choose(uint64(most-least)))
	case s.choose(1) == 0:
		return int64(s.choose(uint64(most)))
	}
	return -int64(s.choose(uint64(-least)))
}

// OneOf returns one of some values. Earlier ones count as smaller.
func OneOf[V any](s *Source, values ...V) V { return values[s.Int(0, len(values)-1)] }

// Any returns a value of any type that is made of numbers, strings, booleans, times, and of arrays, slices, maps, pointers and
// structs with exported fields.
//
// Whole numbers stay within a million and collections within three elements. Floats are quarters within a thousand, so that
// their sums are exact. Pointers and maps are not nil, except where a type contains itself.
func Any[V any](s *Source) (v V) {
	s.fill(reflect.ValueOf(&v).Elem(), nil)
	return v
}

// fill is told the structs and collections that v lies within.
func (s *Source) fill(v reflect.Value, within []reflect.Type) {
	const maxRepeats, maxLen, million = 2, 3, 1_000_000
	t, kind, repeats := v.Type(), v.Kind(), 0
	for _, outer := range within {
		if outer == t || kind == reflect.Pointer && outer == t.Elem() {
			repeats++
		}
	}
	if kind != reflect.Pointer {
		within = append(within, t)
	}
	switch {
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2020, 1, 1, 0, 0, s.Int(0, million), 0, time.UTC)))
	case kind == reflect.Bool:
		v.SetBool(s.choose(1) == 1)
	case v.CanInt():
		most := min(int64(math.MaxInt64)>>(64-t.Bits()), million)
		v.SetInt(s.between(-most, most))
	case v.CanUint():
		v.SetUint(s.choose(min(uint64(math.MaxUint64)>>(64-t.Bits()), million)))
	case v.CanFloat():
		v.SetFloat(s.float())
	case kind == reflect.String:
		text := make([]rune, s.choose(maxLen))
		for i := range text {
			text[i] = OneOf(s, 'a', 'b', 'c', 'A', ' ', '0', 'é')
		}
		v.SetString(string(text))
	case kind == reflect.Struct:
		s.fillFields(v, within)
	case kind == reflect.Array:
		for i := range v.Len() {
			s.fill(v.Index(i), within)
		}
	case repeats > maxRepeats || repeats > 0 && s.choose(1) == 0: // a type that contains itself must end
	case kind == reflect.Pointer:
		v.Set(s.generate(t.Elem(), within).Addr())
	case kind == reflect.Slice:
		for range s.choose(maxLen) {
			v.Set(reflect.Append(v, s.generate(t.Elem(), within)))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range s.choose(maxLen) {
			v.SetMapIndex(s.generate(t.Key(), within), s.generate(t.Elem(), within))
		}
	default:
		panic(fmt.Errorf("cannot generate values of type %v; set Laws.Generate", t))
	}
}

func (s *Source) generate(t reflect.Type, within []reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	s.fill(v, within)
	return v
}

func (s *Source) fillFields(v reflect.Value, within []reflect.Type) {
	for field, value := range v.Fields() {
		if field.IsExported() {
			s.fill(value, within)
		} else if !isMessage(v.Type()) {
			panic(fmt.Errorf("cannot generate values of type %v, whose field %s is not exported; set Laws.Generate", v.Type(), field.Name))
		}
	}
}

// isMessage reports whether a struct is a Protobuf message, whose unexported fields are caches and no part of its value.
func isMessage(t reflect.Type) bool {
	_, ok := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return ok
}

func (s *Source) float() float64 {
	number := float64(s.between(-1000, 1000))
	if s.choose(1) == 1 {
		number /= 4
	}
	if s.nonFinite {
		return OneOf(s, number, math.NaN(), number, math.Inf(1), number, math.Inf(-1), number)
	}
	return number
}

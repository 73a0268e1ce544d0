package processortest

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
)

// A law is tried on three runs of values, of which the first few have at least one.
type law[In any] struct {
	broken string // says that it is
	needs  int    // runs that are not empty
	try    func(parts[In]) (wrong string)
}

type parts[In any] [3][]term[In]

func (p parts[In]) joined() []term[In] { return slices.Concat(p[:]...) }

// A sample is the values of a case.
type sample []drawn

// A drawn is the choices that a value is generated from, and the run that it belongs to.
type drawn struct {
	part    int
	choices []uint64
}

// check returns the first law that is broken, with a counter-example.
func (l Laws[In, Out]) check(laws []law[In]) (err error) {
	if l.Runs < 0 {
		return fmt.Errorf("a Laws.Runs of %d makes no sense", l.Runs)
	}
	if l.Generate == nil {
		l.Generate = Any[In]
	}
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("generating a value: %v", value)
		}
	}()
	random, runs := rand.New(rand.NewPCG(l.Seed, 0)), cmp.Or(l.Runs, 300)
	for _, law := range laws {
		for run := range runs {
			s := l.draw(random, law.needs, float64(run+1)/float64(runs))
			if report := l.try(law, s); report != "" {
				return fmt.Errorf("%s\n(Laws.Seed %d)", l.shrink(law, s, report), l.Seed)
			}
		}
	}
	return nil
}

// draw makes a sample that grows with size, which is up to 1.
func (l Laws[In, Out]) draw(random *rand.Rand, needs int, size float64) (s sample) {
	const maxRun, maxBits = 7, 8
	for part := range 3 {
		n := random.IntN(1 + int(size*maxRun))
		if part < needs {
			n++
		}
		for range n {
			source := &Source{random: random, bits: 1 + random.IntN(1+int(size*maxBits)), nonFinite: l.NonFinite}
			l.Generate(source)
			s = append(s, drawn{part, source.choices})
		}
	}
	return s
}

// try returns a report if the sample breaks the law.
func (l Laws[In, Out]) try(law law[In], s sample) (report string) {
	var p parts[In]
	for i, value := range s {
		p[value.part] = append(p[value.part], term[In]{string(rune('a' + i)), func() In {
			return l.Generate(&Source{choices: value.choices, nonFinite: l.NonFinite})
		}})
	}
	if slices.ContainsFunc(p[:law.needs], func(run []term[In]) bool { return len(run) == 0 }) {
		return ""
	}
	describe := func(heading, wrong string) string {
		lines := []string{heading + ", for"}
		for _, v := range p.joined() {
			lines = append(lines, v.text+" = "+show(v.eval()))
		}
		return strings.ReplaceAll(strings.Join(append(lines, wrong), "\n"), "\n", "\n\t")
	}
	defer func() {
		if value := recover(); value != nil {
			report = describe("the function panics", fmt.Sprint("panic: ", value))
		}
	}()
	if wrong := law.try(p); wrong != "" {
		return describe(law.broken, wrong)
	}
	return ""
}

// shrink returns the report of a sample that no small change makes smaller without mending it.
func (l Laws[In, Out]) shrink(law law[In], s sample, report string) string {
	for budget, shrunk := 50_000, true; shrunk; {
		shrunk = false
		for candidate := range s.smaller() {
			if budget--; budget < 0 {
				return report
			}
			if found := l.try(law, candidate); found != "" {
				s, report, shrunk = candidate, found, true
				break
			}
		}
	}
	return report
}

// smaller yields samples that are a step smaller, the boldest first.
func (s sample) smaller() iter.Seq[sample] {
	return func(yield func(sample) bool) {
		for i := range s {
			if !yield(slices.Delete(slices.Clone(s), i, i+1)) {
				return
			}
		}
		for i, value := range s {
			for choices := range fewerOrLower(value.choices) {
				changed := slices.Clone(s)
				if changed[i].choices = choices; !yield(changed) {
					return
				}
			}
		}
		// Some faults need two values to be equal, so neither can get smaller alone.
		for _, value := range s {
			for _, choice := range value.choices {
				for lower := range below(choice) {
					if !yield(s.replacing(choice, lower)) {
						return
					}
				}
			}
		}
	}
}

func (s sample) replacing(choice, lower uint64) (changed sample) {
	for _, value := range s {
		value.choices = slices.Clone(value.choices)
		for i := range value.choices {
			if value.choices[i] == choice {
				value.choices[i] = lower
			}
		}
		changed = append(changed, value)
	}
	return changed
}

func fewerOrLower(choices []uint64) iter.Seq[[]uint64] {
	return func(yield func([]uint64) bool) {
		for i, choice := range choices {
			if !yield(choices[:i:i]) || !yield(slices.Delete(slices.Clone(choices), i, i+1)) {
				return
			}
			for lower := range below(choice) {
				changed := slices.Clone(choices)
				if changed[i] = lower; !yield(changed) {
					return
				}
			}
		}
	}
}

// below yields zero, and then numbers that halve the distance to n.
func below(n uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for distance := n; distance > 0 && yield(n-distance); {
			distance /= 2
		}
	}
}

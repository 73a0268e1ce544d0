package processortest

import (
	"fmt"

	"github.com/caddis-go/caddis/state"
)

// Laws says how to check a function that takes values of type In, and whose results have type Out. Its zero value works.
type Laws[In, Out any] struct {
	// Commutative also checks that the order of values does not matter, as sliding and session windows need, and any
	// window behind a shuffle.
	Commutative bool

	// Generate makes a value. The default is [Any]. Set it where only some values of the type can occur.
	Generate func(*Source) In

	// NonFinite makes [Any] give NaN and the infinities among its floats.
	NonFinite bool

	// Equal compares results. The default looks through pointers and into unexported fields, uses a type's Equal method,
	// takes nil for empty and NaN for NaN, and allows for rounding: a billionth in a float64, and 1/10,000 in a float32.
	Equal func(a, b Out) bool

	// Runs is how many cases each law is tried on. The default is 300.
	Runs int

	// Seed picks the cases. One seed always gives the same ones.
	Seed uint64
}

// CheckReduce fails the test, with the smallest counter-example that it finds, unless reduce is associative, gives the same
// result each time, and leaves its second argument unchanged. It may change its first.
func CheckReduce[V any](t T, reduce func(a, b V) V, laws Laws[V, V]) {
	t = orNoTest(t)
	t.Helper()
	if reduce == nil {
		t.Fatal("CheckReduce was given a nil function")
		return
	}
	f := &fold[V, V, V]{
		equal: laws.Equal,
		first: func(v term[V]) term[V] { return v }, result: func(acc term[V]) term[V] { return acc },
		add: binary("reduce", reduce), merge: binary("reduce", reduce),
	}
	checked := []law[V]{
		{"reduce does not give the same result each time", 2, f.repeatable},
		{"reduce changes its second argument", 2, func(p parts[V]) string { return unchanged("reduce", reduce, f.all(p[0]), f.all(p[1]), alike[V]) }},
		{"reduce is not associative", 3, f.associative},
	}
	if laws.Commutative {
		checked = append(checked, law[V]{"reduce is not commutative", 2, f.commutative})
	}
	if err := laws.check(checked); err != nil {
		t.Fatal(err)
	}
}

// CheckAggregator fails the test, with the smallest counter-example that it finds, unless:
//
//   - New gives a fresh accumulator, and the same values give the same result each time;
//   - Add and Merge leave their second argument unchanged, and Result its only one;
//   - if there is a Merge, it is associative, a new accumulator is neutral to it, and merging gives what adding would.
//
// Accumulators count as equal if their results are, so they may differ in ways that do not show.
func CheckAggregator[In, Acc, Out any](t T, a state.Aggregator[In, Acc, Out], laws Laws[In, Out]) {
	t = orNoTest(t)
	t.Helper()
	if a.Add == nil || a.Result == nil {
		t.Fatal("an Aggregator needs both Add and Result")
		return
	}
	empty := term[Acc]{"New()", a.Empty}
	f := &fold[In, Acc, Out]{equal: laws.Equal, add: binary("Add", a.Add), merge: binary("Merge", a.Merge), result: unary("Result", a.Result)}
	f.first = func(v term[In]) term[Acc] { return f.add(empty, v) }
	checked := []law[In]{
		{"New does not give a fresh accumulator", 1, func(p parts[In]) string { return fresh(empty, f.all(p[0])) }},
		{"Add changes its second argument", 1, func(p parts[In]) string {
			last := len(p[0]) - 1
			return unchanged("Add", a.Add, f.onto(empty, p[0][:last]), p[0][last], alike[In])
		}},
		{"the same values do not give the same result each time", 1, f.repeatable},
		{"Result changes its argument", 1, func(p parts[In]) string {
			looked := unary("afterResult", func(acc Acc) Acc { a.Result(acc); return acc })
			return f.differ(f.onto(looked(f.all(p[0])), p[1]), f.onto(f.all(p[0]), p[1]))
		}},
	}
	if a.Merge != nil {
		checked = append(checked, []law[In]{
			{"a new accumulator is not neutral", 1, func(p parts[In]) string { return f.differ(f.merge(empty, f.all(p[0])), f.all(p[0])) }},
			{"a new accumulator is not neutral", 1, func(p parts[In]) string { return f.differ(f.merge(f.all(p[0]), empty), f.all(p[0])) }},
			{"Merge changes its second argument", 2, func(p parts[In]) string {
				return unchanged("Merge", a.Merge, f.all(p[0]), f.all(p[1]), func(x, y Acc) bool { return f.same(a.Result(x), a.Result(y)) })
			}},
			{"Merge does not agree with Add", 2, func(p parts[In]) string {
				return f.differ(f.onto(f.merge(f.all(p[0]), f.all(p[1])), p[2]), f.all(p.joined()))
			}},
			{"Merge is not associative", 3, f.associative},
		}...)
	}
	if laws.Commutative {
		checked = append(checked, law[In]{"the result depends on the order of the values", 2, f.commutative})
	}
	if err := laws.check(checked); err != nil {
		t.Fatal(err)
	}
}

// A term is an expression. Each evaluation makes all of its values anew, so a function may change or keep what it is given.
type term[V any] struct {
	text string
	eval func() V
}

func unary[A, R any](name string, f func(A) R) func(term[A]) term[R] {
	return func(a term[A]) term[R] { return term[R]{name + "(" + a.text + ")", func() R { return f(a.eval()) }} }
}

func binary[A, B any](name string, f func(A, B) A) func(term[A], term[B]) term[A] {
	return func(a term[A], b term[B]) term[A] {
		return term[A]{name + "(" + a.text + ", " + b.text + ")", func() A { return f(a.eval(), b.eval()) }}
	}
}

// A fold is a reduce function or an Aggregator, on terms. Its laws return what is wrong, or nothing.
type fold[In, Acc, Out any] struct {
	first  func(term[In]) term[Acc]
	add    func(term[Acc], term[In]) term[Acc]
	merge  func(a, b term[Acc]) term[Acc]
	result func(term[Acc]) term[Out]
	equal  func(a, b Out) bool
}

func (f *fold[In, Acc, Out]) all(values []term[In]) term[Acc] {
	return f.onto(f.first(values[0]), values[1:])
}

func (f *fold[In, Acc, Out]) onto(acc term[Acc], values []term[In]) term[Acc] {
	for _, v := range values {
		acc = f.add(acc, v)
	}
	return acc
}

func (f *fold[In, Acc, Out]) same(a, b Out) bool {
	if f.equal != nil {
		return f.equal(a, b)
	}
	return alike(a, b)
}

func (f *fold[In, Acc, Out]) differ(a, b term[Acc]) string {
	left, right := f.result(a), f.result(b)
	if x, y := left.eval(), right.eval(); !f.same(x, y) {
		return fmt.Sprintf("%s = %s\n%s = %s", left.text, show(x), right.text, show(y))
	}
	return ""
}

func (f *fold[In, Acc, Out]) repeatable(p parts[In]) string {
	return f.differ(f.all(p.joined()), f.all(p.joined()))
}

func (f *fold[In, Acc, Out]) associative(p parts[In]) string {
	a, b, c := f.all(p[0]), f.all(p[1]), f.all(p[2])
	return f.differ(f.merge(f.merge(a, b), c), f.merge(a, f.merge(b, c)))
}

func (f *fold[In, Acc, Out]) commutative(p parts[In]) string {
	return f.differ(f.all(p.joined()), f.all(parts[In]{p[1], p[0], p[2]}.joined()))
}

func unchanged[A, B any](name string, f func(A, B) A, a term[A], b term[B], same func(x, y B) bool) string {
	passed := b.eval()
	if f(a.eval(), passed); same(passed, b.eval()) {
		return ""
	}
	return fmt.Sprintf("%s(%s, %s) changes it from %s to %s", name, a.text, b.text, show(b.eval()), show(passed))
}

func fresh[Acc any](empty, other term[Acc]) string {
	held := empty.eval()
	before := show(held)
	if other.eval(); show(held) != before {
		return fmt.Sprintf("%s changes another result of New() from %s to %s", other.text, before, show(held))
	}
	return ""
}

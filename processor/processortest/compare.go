package processortest

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/kr/pretty"
)

// alike is like reflect.DeepEqual, but allows for rounding, takes NaN for NaN and nil for empty, and uses Equal methods.
func alike[V any](a, b V) bool {
	return comparison{}.alike(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem())
}

// A comparison knows the pairs of pointers that it has followed, since they may form a ring.
type comparison map[[2]uintptr]bool

func (c comparison) alike(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return !a.IsValid() && !b.IsValid()
	}
	if equal, ok := byMethod(a, b); ok {
		return equal
	}
	switch a.Kind() {
	case reflect.Float32:
		return near(a.Float(), b.Float(), 1e-4)
	case reflect.Float64:
		return near(a.Float(), b.Float(), 1e-9)
	case reflect.Pointer:
		pair := [2]uintptr{a.Pointer(), b.Pointer()}
		if c[pair] {
			return true
		}
		c[pair] = true
		return c.alike(a.Elem(), b.Elem())
	case reflect.Interface:
		return c.alike(a.Elem(), b.Elem())
	case reflect.Struct:
		for field := range a.Type().Fields() {
			if (field.IsExported() || !isMessage(a.Type())) && !c.alike(a.FieldByIndex(field.Index), b.FieldByIndex(field.Index)) {
				return false
			}
		}
		return true
	case reflect.Slice, reflect.Array:
		same := a.Len() == b.Len()
		for i := 0; same && i < a.Len(); i++ {
			same = c.alike(a.Index(i), b.Index(i))
		}
		return same
	case reflect.Map:
		same := a.Len() == b.Len()
		for entry := a.MapRange(); same && entry.Next(); {
			same = c.alike(entry.Value(), b.MapIndex(entry.Key()))
		}
		return same
	case reflect.Func:
		return a.Pointer() == b.Pointer()
	}
	return a.Equal(b)
}

// byMethod compares with a method like that of time.Time, if the type has one.
func byMethod(a, b reflect.Value) (equal, ok bool) {
	if !a.CanInterface() || a.Kind() == reflect.Interface || a.Kind() == reflect.Pointer && (a.IsNil() || b.IsNil()) {
		return false, false
	}
	method := a.MethodByName("Equal")
	if !method.IsValid() || method.Type() != reflect.FuncOf([]reflect.Type{a.Type()}, []reflect.Type{reflect.TypeFor[bool]()}, false) {
		return false, false
	}
	return method.Call([]reflect.Value{b})[0].Bool(), true
}

func near(a, b, tolerance float64) bool {
	if math.IsNaN(a) || math.IsInf(a, 0) || math.IsInf(b, 0) {
		return a == b || math.IsNaN(a) && math.IsNaN(b)
	}
	return math.Abs(a-b) <= tolerance*max(1, math.Abs(a), math.Abs(b))
}

// show writes a value as Go would, with what its pointers lead to.
func show[V any](v V) string {
	if value := reflect.ValueOf(v); value.CanUint() {
		return fmt.Sprint(value.Uint())
	}
	if text := fmt.Sprintf("%#v", v); !strings.Contains(text, ")(0x") {
		return text
	}
	return pretty.Sprint(v)
}

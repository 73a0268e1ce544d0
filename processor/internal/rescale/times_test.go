package rescale

import (
	"reflect"
	"testing"

	"github.com/caddis-go/caddis/offsets"
)

func TestBroadcastsAreReadAsFarAsAnyKeyGroupHad(t *testing.T) {
	at := func(first, second int64) []offsets.Input {
		return []offsets.Input{{Topic: "rules", Offset: first}, {Topic: "rules", Partition: 1, Offset: second}}
	}
	if got := furthestBroadcasts([]offsets.Position{{Broadcasts: at(5, 1)}, {}, {Broadcasts: at(3, 8)}}); !reflect.DeepEqual(got, at(5, 8)) {
		t.Errorf("got %+v", got)
	}
}

func TestAnOperatorThatIsBeingRenamedKeepsItsTime(t *testing.T) {
	at := func(millis int64) offsets.OperatorTime {
		return offsets.OperatorTime{Watermark: millis, Closed: millis}
	}
	saved := []offsets.Position{
		{Operators: []offsets.Operator{{Name: "new", OperatorTime: at(10)}}},
		{Operators: []offsets.Operator{{Name: "old", OperatorTime: at(20)}}},
	}
	want := []offsets.Operator{{Name: "new", OperatorTime: at(10), Inherited: []offsets.Inherited{{KeyGroup: 1, KeyGroups: 2, OperatorTime: at(20)}}}}
	if got := operatorTimes("app", saved, []map[string]string{nil, {"old": "new"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

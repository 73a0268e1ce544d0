package monitor

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/caddis-go/caddis/processor"
)

const (
	shelfLife = time.Second
	// patience covers asking the coordinator and then the instances, which have two seconds each.
	patience = 5 * time.Second
)

// An overview is the whole app as JSON. All requests share it, so that any number of dashboards ask the instances and
// the broker no more often than one.
type overview struct {
	app source

	mu      sync.Mutex // held while gathering, so that requests that come meanwhile wait for that answer
	expires time.Time
	body    []byte
	err     error
}

type appJSON struct {
	Time time.Time `json:"time"`
	// Error says why the list of instances may be incomplete.
	Error     string                `json:"error,omitempty"`
	Instances []instanceJSON        `json:"instances"`
	Queryable []processor.StateInfo `json:"queryable"`
}

type instanceJSON struct {
	ID      string  `json:"id"`
	Host    string  `json:"host,omitempty"`
	Rack    string  `json:"rack,omitempty"`
	Address string  `json:"address,omitempty"`
	Self    bool    `json:"self,omitempty"`
	Leaving bool    `json:"leaving,omitempty"`
	Active  []int32 `json:"active,omitempty"`
	Warming []int32 `json:"warming,omitempty"`
	Standby []int32 `json:"standby,omitempty"`
	// There is either a status or an error.
	Status *processor.Status `json:"status,omitempty"`
	Error  string            `json:"error,omitempty"`
}

func (o *overview) serve(w http.ResponseWriter, r *http.Request) {
	body, err := o.get(r.Context())
	if err != nil {
		writeError(w, http.StatusInternalServerError, err.Error())
		return
	}
	write(w, http.StatusOK, "application/json", body)
}

func (o *overview) get(ctx context.Context) ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !time.Now().Before(o.expires) {
		// Others get this answer too, so it goes on if the one who asked has left.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		o.body, o.err = json.Marshal(o.gather(ctx))
		o.expires = time.Now().Add(shelfLife)
	}
	return o.body, o.err
}

func (o *overview) gather(ctx context.Context) appJSON {
	app := appJSON{Time: time.Now().UTC(), Queryable: append([]processor.StateInfo{}, o.app.QueryableStates()...)}
	instances, err := o.app.Instances(ctx)
	if err != nil {
		app.Error = err.Error()
	}
	if len(instances) == 0 {
		instances = []processor.Instance{{Self: true, Status: o.app.Status()}} // it has a graph to show before it runs
	}
	for _, in := range instances {
		entry := instanceJSON{
			ID: in.ID, Host: in.Host, Rack: in.Rack, Address: in.Address, Self: in.Self, Leaving: in.Leaving,
			Active: in.Active, Warming: in.Warming, Standby: in.Standby,
		}
		if in.Err != nil {
			entry.Error = in.Err.Error()
		} else {
			entry.Status = &in.Status
		}
		app.Instances = append(app.Instances, entry)
	}
	return app
}

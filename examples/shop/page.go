package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/monitor"
	"github.com/caddis-go/caddis/state"
)

const (
	rowsShown  = 20 // departments, and users
	itemsShown = 3
)

//go:embed page.html
var pageHTML string

// Names come from users. html/template keeps them text.
var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"money": func(cents int64) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) },
}).Parse(pageHTML))

// An overview is what the page shows.
type overview struct {
	Departments []sales
	Paths       []state.Entry[string, state.Page[int, Click]]
	PathTTL     time.Duration
}

type sales struct {
	Name     string
	Revenue  int64
	HotItems []state.Entry[string, int64]
}

func (sh *shop) routes(app *processor.App) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/caddis/", monitor.Handler(app))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		o, err := sh.overview(r.Context(), app)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = page.Execute(w, o) // fails when the browser has gone
	})
	return mux
}

// overview reads committed state. Each query sees a commit of its own, so its figures can be a moment apart.
func (sh *shop) overview(ctx context.Context, app *processor.App) (*overview, error) {
	o := &overview{PathTTL: pathTTL}

	revenues, err := sh.revenue.QueryRange(ctx, app, state.Range[string]{Limit: rowsShown})
	if err != nil {
		return nil, err
	}
	for _, revenue := range revenues.Entries {
		hot, err := sh.hotItems(ctx, app, revenue.Key)
		if err != nil {
			return nil, err
		}
		o.Departments = append(o.Departments, sales{revenue.Key, revenue.Value, hot})
	}

	users, err := sh.path.QueryKeys(ctx, app, state.Range[string]{Limit: rowsShown})
	if err != nil {
		return nil, err
	}
	for _, user := range users.Entries {
		path, err := sh.path.QueryRange(ctx, app, user.Key, state.Range[int]{})
		if err != nil {
			return nil, err
		}
		o.Paths = append(o.Paths, state.Entry[string, state.Page[int, Click]]{Key: user.Key, Value: path})
	}
	return o, nil
}

// hotItems goes through all pages of a department's map, since that is in the order of its items and not of their sales.
func (sh *shop) hotItems(ctx context.Context, app *processor.App, department string) (hot []state.Entry[string, int64], _ error) {
	var rest state.Range[string]
	for {
		items, err := sh.sold.QueryRange(ctx, app, department, rest)
		if err != nil {
			return nil, err
		}
		hot = append(hot, items.Entries...)
		slices.SortStableFunc(hot, func(a, b state.Entry[string, int64]) int { return cmp.Compare(b.Value, a.Value) })
		hot = hot[:min(len(hot), itemsShown)]
		if rest.From = items.Next; rest.From == nil {
			return hot, nil
		}
	}
}

package monitor_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/monitor"
	"github.com/caddis-go/caddis/state/codec"
)

func ExampleHandler() {
	g := processor.NewGraph("copy")
	processor.From(g, processor.NewTopic("in", codec.String, codec.String)).To(processor.NewTopic("out", codec.String, codec.String))
	app, err := processor.New(g, processor.Config{Brokers: []string{"localhost:9092"}})
	if err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.Handle("/caddis/", monitor.Handler(app))

	// The app has yet to run.
	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/caddis/ready", nil))
	fmt.Println(answer.Code, answer.Body)
	// Output: 503 not ready
}

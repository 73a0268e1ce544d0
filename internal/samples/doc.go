// Package samples keeps what a release has stored, so that every later one is tested against it.
//
// Each directory in testdata has one small app with all kinds of state, three times: as the records of its changelog and
// shuffle topics, as a local store, and as a savepoint. The test resumes the app from each, and checks every value.
//
// Once a format is released, its samples never change. For a new format, add a directory:
//
//	go test ./internal/samples -run Generate -generate testdata/2
package samples

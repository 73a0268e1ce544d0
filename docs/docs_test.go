// Package docs_test keeps the manual's Go examples correct.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	goBlock     = regexp.MustCompile("(?ms)^```go\n(.*?)^```$")
	indentation = regexp.MustCompile(`(?m)^[ \t]+`)
)

// unindented returns a file's text without indentation.
func unindented(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return indentation.ReplaceAllString(strings.ReplaceAll(string(text), "\r\n", "\n"), "")
}

func TestEveryGoBlockIsCompiled(t *testing.T) {
	compiled := "\n"
	for _, pattern := range []string{"*_test.go", "../examples/*/*.go", "../*/example*_test.go", "../*/*/example*_test.go", "../*/*/*/example*_test.go"} {
		files, err := filepath.Glob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			compiled += unindented(t, file)
		}
	}
	pages, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := 0
	for _, page := range append(pages, "../README.md") {
		for _, block := range goBlock.FindAllStringSubmatch(unindented(t, page), -1) {
			blocks++
			if !strings.Contains(compiled, "\n"+block[1]) {
				t.Errorf("this block of %s is in no test of this directory and in no example:\n%s", page, block[1])
			}
		}
	}
	if blocks == 0 {
		t.Error("found no Go block")
	}
}

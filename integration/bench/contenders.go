package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed peers
var peers embed.FS

// A contender is a shell command that runs whichever job its environment names.
type contender struct{ name, command string }

// prepare builds the contenders that are given by name alone.
func (b *bench) prepare(ctx context.Context, names []string) (contenders []contender, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(cache, "caddis-bench")
	for _, name := range names {
		name, command, given := strings.Cut(name, "=")
		switch engine, store, _ := strings.Cut(name, "-"); {
		case given:
		case name == "caddis":
			command, err = buildGo(ctx, filepath.Join(dir, name), "..", "./examples/benchmark")
		case name == "floor":
			command, err = buildGo(ctx, filepath.Join(dir, name), ".", "./bench/floor")
		case engine == "flink" || engine == "streams":
			var classes string
			classes, err = buildPeer(ctx, dir, engine)
			command = b.peerCommand(engine, store, classes)
		default:
			err = fmt.Errorf("there is no contender %q; go doc ./bench lists them", name)
		}
		if err != nil {
			return nil, err
		}
		contenders = append(contenders, contender{name, command})
	}
	return contenders, nil
}

func build(ctx context.Context, program string, arguments ...string) error {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("building a contender with %s: %w", program, err)
	}
	return nil
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func buildGo(ctx context.Context, binary, module, pkg string) (command string, err error) {
	return quote(binary), build(ctx, "go", "build", "-C", module, "-o", binary, pkg)
}

// buildPeer needs Maven and a JDK. It keeps each version of a peer's source in a directory of its own.
func buildPeer(ctx context.Context, cache, engine string) (classPath string, err error) {
	source, err := fs.Sub(peers, "peers/"+engine)
	if err != nil {
		return "", err
	}
	job, _ := fs.ReadFile(source, "Job.java")
	pom, _ := fs.ReadFile(source, "pom.xml")
	dir := filepath.Join(cache, fmt.Sprintf("%s-%.6x", engine, sha256.Sum256(append(job, pom...))))
	classes, libraries := filepath.Join(dir, "classes"), filepath.Join(dir, "libs", "*")
	classPath = classes + string(os.PathListSeparator) + libraries
	if _, err := os.Stat(filepath.Join(classes, "Job.class")); err == nil {
		return classPath, nil
	}
	if err := cmp.Or(os.RemoveAll(dir), os.CopyFS(dir, source)); err != nil {
		return "", err
	}
	err = build(ctx, "mvn", "-q", "-B", "-f", dir, "-DincludeScope=runtime", "-DoutputDirectory=libs",
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies")
	if err != nil {
		return "", err
	}
	return classPath, build(ctx, "javac", "-proc:none", "-cp", libraries, "-d", classes, filepath.Join(dir, "Job.java"))
}

// peerCommand gives a peer the heap and the commit interval that suit it best.
func (b *bench) peerCommand(engine, store, classPath string) string {
	heap, commitMillis := "1g", "1000"
	if b.workload == "large" && store == "memory" {
		heap = "4g"
	}
	switch {
	case b.measure == "latency" && engine == "flink":
		commitMillis = "20"
	case b.measure == "latency":
		commitMillis = "2"
	case b.measure == "recovery" || b.measure == "handover":
		commitMillis = "100"
	}
	return fmt.Sprintf("env MEASURE=%s STORE=%s COMMIT_MS=%s "+
		"java -Xmx%s -XX:+UseParallelGC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp %s Job",
		quote(b.measure), quote(store), quote(cmp.Or(os.Getenv("COMMIT_MS"), commitMillis)), heap, quote(classPath))
}

package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
)

const (
	formatVersion = 1
	instanceIDLen = 12
	privateDir    = 0o700

	memoryPath = "(in memory)"

	lockFile     = "lock"
	instanceFile = "instance"
	formatFile   = "format"
	pebbleDir    = "pebble"
	incomingDir  = "incoming"
)

// directory is a store's own subdirectory, and the small files in it.
type directory struct {
	fs   vfs.FS
	path string
}

// claim locks the first free numbered subdirectory of parent.
func claim(parent string) (string, *flock.Flock, error) {
	for n := 0; ; n++ {
		path := filepath.Join(parent, strconv.Itoa(n))
		if err := os.MkdirAll(path, privateDir); err != nil {
			return "", nil, err
		}
		lock := flock.New(filepath.Join(path, lockFile))
		if ok, err := lock.TryLock(); ok || err != nil {
			return path, lock, err
		}
	}
}

func (d directory) join(name string) string { return filepath.Join(d.path, name) }

// instanceID returns the stored id, or a new one if that is missing or damaged.
func (d directory) instanceID() (string, error) {
	id, err := d.read(instanceFile)
	if err != nil {
		return "", err
	}
	if len(id) == instanceIDLen && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789") == "" {
		return id, nil
	}
	id = strings.ToLower(rand.Text()[:instanceIDLen])
	return id, d.write(instanceFile, id)
}

// trusted reports whether the data is of this version and not condemned.
func (d directory) trusted() (bool, error) {
	text, err := d.read(formatFile)
	if err != nil {
		return false, err
	}
	if version, err := strconv.Atoi(text); err == nil && version > formatVersion {
		return false, fmt.Errorf("its format is version %d, and this program reads version %d: "+
			"upgrade Caddis, or delete the directory to rebuild it from the changelog", version, formatVersion)
	}
	return text == strconv.Itoa(formatVersion), nil
}

// condemn makes the next Open wipe the data. It works on a full disk too.
func (d directory) condemn() error {
	if err := d.fs.Remove(d.join(formatFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.sync()
}

// wipe deletes the data, in an order that lets Open finish the job after a crash.
func (d directory) wipe() error {
	if err := d.condemn(); err != nil {
		return err
	}
	if err := d.makeEmpty(pebbleDir); err != nil {
		return err
	}
	return d.write(formatFile, strconv.Itoa(formatVersion))
}

func (d directory) makeEmpty(name string) error {
	if err := d.fs.RemoveAll(d.join(name)); err != nil {
		return err
	}
	return d.fs.MkdirAll(d.join(name), privateDir)
}

// hasTables reports whether there is any data to lose.
func (d directory) hasTables() bool {
	names, _ := d.fs.List(d.join(pebbleDir)) // Pebble reports a directory it cannot list
	return slices.ContainsFunc(names, isTable)
}

// read returns the line in a file, or "" if there is no such file.
func (d directory) read(name string) (string, error) {
	f, err := d.fs.Open(d.join(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	b, err := io.ReadAll(io.LimitReader(f, 256))
	return strings.TrimSpace(string(b)), errors.Join(err, f.Close())
}

// write replaces a file with one line, atomically and durably.
func (d directory) write(name, line string) error {
	temp := d.join(name + ".tmp")
	f, err := d.fs.Create(temp, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.Write([]byte(line + "\n"))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := d.fs.Rename(temp, d.join(name)); err != nil {
		return err
	}
	return d.sync()
}

func (d directory) sync() error {
	f, err := d.fs.OpenDir(d.path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

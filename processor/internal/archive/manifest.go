package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/caddis-go/caddis/offsets"
)

// Format is the version of the files that this release writes, and the highest that it reads.
const Format = 1

const (
	manifestName    = "manifest.json"
	scratchName     = "unfinished"
	maxManifestSize = 16 << 20
)

// The ways in which a directory can fail to be a savepoint.
var (
	ErrIncomplete = errors.New("not a complete savepoint")
	ErrDamaged    = errors.New("the savepoint is damaged")
	ErrNewer      = errors.New("the savepoint is from a newer release of Caddis")
)

// A Manifest describes a savepoint.
type Manifest struct {
	App       string    `json:"app"`
	Cluster   string    `json:"cluster,omitempty"` // its id; empty for state that came from elsewhere
	Created   time.Time `json:"created"`
	KeyGroups int32     `json:"keyGroups"`
	// MaxMessageBytes is the highest max.message.bytes among the changelog and the shuffle topics, if that is known.
	MaxMessageBytes int `json:"maxMessageBytes,omitempty"`
	// Loops are the inputs that the app also writes to, each with the sum of its partitions' ends before the cut.
	Loops map[string]int64 `json:"loops,omitempty"`
	// Parts are by key group. The Writer fills them in.
	Parts []Summary `json:"parts"`
}

// A Summary is what the manifest says of one part.
type Summary struct {
	Size     int64  `json:"size"`
	SHA256   string `json:"sha256"`
	Entries  int64  `json:"entries"`
	InFlight int64  `json:"inFlight"`
}

// Records returns how many entries and records in flight the savepoint has.
func (m Manifest) Records() (n int64) {
	for _, part := range m.Parts {
		n += part.Entries + part.InFlight
	}
	return n
}

func partName(keyGroup int32) string { return fmt.Sprintf("key-group-%05d.part", keyGroup) }

const partPattern = "key-group-[0-9][0-9][0-9][0-9][0-9].part"

// seal wraps a manifest's JSON with the format and its checksum.
func seal(body []byte) []byte {
	return fmt.Appendf(nil, "{\n\"format\": %d,\n\"sha256\": \"%x\",\n\"savepoint\": %s\n}\n", Format, sha256.Sum256(body), body)
}

func (m Manifest) encode() ([]byte, error) {
	body, err := json.MarshalIndent(m, "", "  ")
	return seal(body), err
}

func readManifest(dir string) (Manifest, error) {
	file, err := os.Open(filepath.Join(dir, manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return Manifest{}, whyNoManifest(dir)
	} else if err != nil {
		return Manifest{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxManifestSize))
	if err != nil {
		return Manifest{}, err
	}
	return parseManifest(file.Name(), data)
}

func whyNoManifest(dir string) error {
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("%w: %w", ErrIncomplete, err)
	}
	if _, err := os.Stat(filepath.Join(dir, scratchName)); err == nil {
		return fmt.Errorf("%w: %q is still being written, or that was interrupted; wait for it, or create it again", ErrIncomplete, dir)
	}
	return fmt.Errorf("%w: %q has no %s; name the directory that has it, or copy the savepoint again", ErrIncomplete, dir, manifestName)
}

func parseManifest(path string, data []byte) (m Manifest, err error) {
	var sealed struct {
		Format    int             `json:"format"`
		Savepoint json.RawMessage `json:"savepoint"`
	}
	switch err := json.Unmarshal(data, &sealed); {
	case sealed.Format > Format:
		return m, newer(path, fmt.Errorf("it has format %d, and this release reads up to %d", sealed.Format, Format))
	case err != nil:
		return m, damaged(path, fmt.Errorf("it is cut short, or no JSON: %w", err))
	case !bytes.Equal(data, seal(sealed.Savepoint)):
		return m, damaged(path, errors.New("it does not match its checksum"))
	}
	if err := json.Unmarshal(sealed.Savepoint, &m); err != nil {
		return m, damaged(path, err)
	}
	if m.KeyGroups < 1 || m.KeyGroups > offsets.MaxKeyGroups || int(m.KeyGroups) != len(m.Parts) {
		return m, damaged(path, fmt.Errorf("it lists %d parts for %d key groups", len(m.Parts), m.KeyGroups))
	}
	return m, nil
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%w: %q: %w; copy it again from where it is kept, or use another savepoint", ErrDamaged, path, cause)
}

func newer(path string, cause error) error {
	return fmt.Errorf("%w: %q: %w; use the release that wrote it, or a later one", ErrNewer, path, cause)
}

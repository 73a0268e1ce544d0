package processor

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/engine"
)

// Config is how one instance runs. Only Brokers is required.
type Config struct {
	// Brokers are the addresses of some of the cluster's brokers, as host:port. An entry may list several, with commas.
	Brokers []string

	// Kafka are options for the Kafka clients, such as kgo.DialTLSConfig and kgo.SASL. Those that would break the
	// guarantee are refused.
	Kafka []kgo.Opt

	// StateDir is where state is kept on disk, in a directory named after the app. Losing it costs only the time to
	// restore it from the changelog. Instances that share it each get a part of their own. The default is "caddis" in
	// the user's cache directory or, without one, in the temporary directory.
	StateDir string

	// Store chooses between disk and memory for that state, and tunes Pebble.
	Store StoreConfig

	// Memory is the bytes that the instance may use for caches and buffers, however many key groups it has. It takes
	// only what it needs. The default is a quarter of the container's or else the machine's memory, up to 1 GiB.
	Memory int64

	// CommitInterval is the time between commits while input is live, and so about how long a result waits to be seen.
	// A shorter one costs the cluster more transactions. Under a backlog commits are further apart, and an idle app
	// makes none. The default is 20 ms.
	CommitInterval time.Duration

	// StartAt is the time from which to read an input that the app has never read. With time.Now(), a new app skips
	// what is already there. The default is the start of the input.
	StartAt time.Time

	// KeyGroups is the number of key groups of a new app, and so the most instances that can share its work. Only restoring a
	// savepoint changes it. An input that feeds keyed state without a shuffle fixes it at its number of partitions. Otherwise the default is
	// that of the widest input.
	KeyGroups int

	// Standbys is how many other instances keep a copy of each key group, ready to take over. The default is one;
	// [NoStandbys] keeps none. All instances should agree.
	Standbys int

	// Rack names the instance's rack or zone. Copies of a key group are placed in different ones where possible.
	Rack string

	// Address is the URL under which the other instances reach this one's [App.PeerHandler], such as
	// "http://10.0.0.7:8080/caddis". Queries and the dashboard need it once there is more than one instance.
	Address string

	// PeerClient makes the requests to other instances. Set it if they need TLS settings or credentials.
	PeerClient *http.Client

	// HotKeys makes [App.Status] name the keys with the most records. It is off by default, since keys may be personal data.
	HotKeys bool

	// SessionTimeout is how long an instance may be silent before the others take over. The default is 6 s, which is
	// the least that a broker allows by default.
	SessionTimeout time.Duration

	// DrainTimeout is how long a stopping instance goes on processing while others catch up on its key groups. The
	// default is 20 s, which leaves time to stop within Kubernetes' default grace period of 30 s.
	DrainTimeout time.Duration

	// Logger gets the instance's logs. The default is slog.Default().
	Logger *slog.Logger
}

// NoStandbys is the value of [Config.Standbys] that keeps no copies.
const NoStandbys = -1

const (
	minMemory        = 16 << 20
	maxDefaultMemory = 1 << 30
)

// resolve checks the configuration and fills in its defaults.
func (c Config) resolve(app string) (engine.Config, error) {
	brokers := strings.FieldsFunc(strings.Join(c.Brokers, ","), func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
	problems := []error{kafka.CheckOptions(c.Kafka)}
	refuse := func(when bool, format string, args ...any) {
		if when {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	refuse(len(brokers) == 0, "no Config.Brokers; give at least one address, such as localhost:9092")
	for _, broker := range brokers {
		refuse(strings.Contains(broker, "://"), "the address %q in Config.Brokers has a scheme; give only host:port", broker)
	}
	refuse(c.Memory != 0 && c.Memory < minMemory, "a Config.Memory of %d bytes is too little; give at least %d<<20", c.Memory, minMemory>>20)
	memory := cmp.Or(c.Memory, defaultMemory())
	refuse(c.Store.Memory != 0 && (c.Store.Memory < minMemory/2 || c.Store.Memory > memory/2),
		"a Config.Store.Memory of %d bytes is not between %d<<20 and half of Config.Memory", c.Store.Memory, minMemory>>21)
	refuse(c.Store.Compactions < 0, "a Config.Store.Compactions of %d makes no sense; leave it out for the default", c.Store.Compactions)
	refuse(c.KeyGroups < 0 || c.KeyGroups > offsets.MaxKeyGroups, "a Config.KeyGroups of %d is not between 1 and %d", c.KeyGroups, offsets.MaxKeyGroups)
	refuse(c.Standbys < NoStandbys, "a Config.Standbys of %d makes no sense; for none, use processor.NoStandbys", c.Standbys)
	refuse(c.Address != "" && !isHTTP(c.Address), "Config.Address must be a URL without credentials, as in http://10.0.0.7:8080/caddis")
	for name, d := range map[string]time.Duration{
		"CommitInterval": c.CommitInterval, "SessionTimeout": c.SessionTimeout, "DrainTimeout": c.DrainTimeout,
	} {
		refuse(d != 0 && d < time.Millisecond, "a Config.%s of %v is too short; give it with a unit, as in 5*time.Second", name, d)
	}
	log := cmp.Or(c.Logger, slog.Default()).With("app", app)
	return engine.Config{
		Cluster:        kafka.Cluster{Brokers: brokers, Options: slices.Clone(c.Kafka), Log: log},
		StateDir:       filepath.Join(cmp.Or(c.StateDir, defaultStateDir()), app),
		Store:          engine.StoreConfig(c.Store),
		Memory:         memory,
		CommitInterval: cmp.Or(c.CommitInterval, 20*time.Millisecond),
		StartAt:        c.StartAt,
		KeyGroups:      int32(c.KeyGroups),
		Standbys:       max(cmp.Or(c.Standbys, 1), 0),
		Rack:           c.Rack,
		Address:        c.Address,
		PeerClient:     c.PeerClient,
		HotKeys:        c.HotKeys,
		SessionTimeout: cmp.Or(c.SessionTimeout, 6*time.Second),
		DrainTimeout:   cmp.Or(c.DrainTimeout, 20*time.Second),
	}, errors.Join(problems...)
}

// isHTTP refuses credentials too, since all who may describe the group can read an address.
func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil
}

func defaultStateDir() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "caddis")
}

func defaultMemory() int64 {
	limit, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		return maxDefaultMemory
	}
	return int64(min(max(limit/4, minMemory), maxDefaultMemory))
}

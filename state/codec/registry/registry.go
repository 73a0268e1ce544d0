// Package registry names the subjects of a Schema Registry, for the codecs of packages avro and protobuf.
//
// Those codecs read and write Confluent's wire format: a zero byte, a schema id of four bytes, and the value. They
// ask the registry once for each id. A record is bad only if the registry keeps saying that its id does not exist, or if
// its schema does not fit. Any other failure, such as a registry that is away, a wrong URL or a refused password, is
// temporary: the app logs it and tries the record again.
package registry

import (
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// A Subject is where the versions of a schema are registered.
type Subject struct {
	// Client has the registry's URLs, credentials and TLS settings.
	Client *sr.Client

	// Name is the subject. [Values] and [Keys] derive it from a topic. For Java's RecordNameStrategy it is the full name
	// of the record or message, and for TopicRecordNameStrategy the topic, a hyphen and that name.
	Name string

	// Register makes a codec add its schema to the subject when it first writes. By default a codec changes nothing in
	// the registry, and writes under a version that is already there and fits its schema.
	Register bool

	// ID, if set, is the schema id to write under, and nothing is registered. Its schema must fit the codec's.
	ID int

	// Timeout limits the requests for one schema. The default is 10 s. The client's own timeout applies too.
	Timeout time.Duration
}

// Values returns the subject of a topic's values under the default naming strategy.
func Values(client *sr.Client, topic string) Subject {
	return Subject{Client: client, Name: topic + "-value"}
}

// Keys returns the subject of a topic's keys under the default naming strategy.
func Keys(client *sr.Client, topic string) Subject {
	return Subject{Client: client, Name: topic + "-key"}
}

// Registering returns s with Register set.
func (s Subject) Registering() Subject {
	s.Register = true
	return s
}

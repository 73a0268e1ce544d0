// Package codec turns keys and values into bytes and back, for topics and for state.
//
// [String], [Bytes] and the numbers write the same bytes as Kafka's Java serializers, and [JSON] the same as
// encoding/json. [Binary] is for types that marshal themselves, and the subpackages have Avro and Protobuf. Any other
// format takes the two methods of [Codec].
//
// The codecs of this package are safe for concurrent use, and what they decode shares no memory with their input.
//
// # Null and empty
//
// Kafka tells a null key or value from an empty one, and so does this package: null is a nil slice, and empty is
// any other slice of length zero. Only a [Nullable] codec reads or writes null. For every other codec null is an
// error, so a tombstone is never mistaken for a zero value.
package codec

// A Codec turns values of type T into bytes and back. It must be safe for concurrent use.
//
// A codec for keys must also be canonical: equal keys give equal bytes, since the bytes choose the partition and
// find the state.
//
// A codec may have one more method:
//
//	Name() string
//
// The name identifies the byte format. It is stored beside the state, and an app whose codec has another name is
// refused at start instead of misreading what is there. Keep the name for as long as the codec can read the old
// bytes. Without this method the name is that of the codec's Go type, so renaming the type counts as a change.
// To change the format, see [Migrate].
type Codec[T any] interface {
	// Append appends the encoding of v to dst and returns the result. Caddis also accepts a fresh slice that holds
	// only the encoding, at the cost of a copy. Append must not keep dst.
	Append(dst []byte, v T) ([]byte, error)

	// Decode returns the value that data encodes, and must not change data. The value may point into data: where
	// T makes that possible, Caddis hands over a copy. Caddis never passes nil; see [Nullable].
	Decode(data []byte) (T, error)
}

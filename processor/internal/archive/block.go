package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A part is magic, the format as one byte, and blocks. Their kinds never descend.
const magic = "CaddisSavepoint"

type blockKind byte

const (
	headBlock blockKind = iota + 1
	entriesBlock
	inFlightBlock
)

const (
	blockSize = 128 << 10
	// MaxRecordSize is the most bytes that an entry or a record in flight can have: all that the client puts in a batch.
	MaxRecordSize = 64 << 20
	maxBlockSize  = MaxRecordSize + 2*blockSize
	// framing is a u8 kind, the u32 length of the compressed bytes, and their u32 CRC-32.
	framing = 9
)

// A packer compresses blocks, for any number of goroutines.
type packer struct{ encoders sync.Pool }

func (p *packer) appendBlock(dst []byte, kind blockKind, data []byte) ([]byte, error) {
	encoder, _ := p.encoders.Get().(*zstd.Encoder)
	if encoder == nil {
		var err error
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(blockSize), zstd.WithLowerEncoderMem(true))
		if err != nil {
			return nil, err
		}
	}
	defer p.encoders.Put(encoder)
	start := len(dst)
	dst = encoder.EncodeAll(data, append(dst, make([]byte, framing)...))
	frame, packed := dst[start:], dst[start+framing:]
	frame[0] = byte(kind)
	binary.BigEndian.PutUint32(frame[1:], uint32(len(packed)))
	binary.BigEndian.PutUint32(frame[5:], blockSum(kind, packed))
	return dst, nil
}

func blockSum(kind blockKind, packed []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte{byte(kind)}), crc32.IEEETable, packed)
}

// A blockReader reads the blocks in the next bytes of a source.
type blockReader struct {
	source       io.Reader
	left         int64
	decoder      *zstd.Decoder
	kind         blockKind
	packed, data []byte
}

var errCutShort = errors.New("it ends within a block")

// next loads a block into kind and data, or returns io.EOF.
func (r *blockReader) next() (err error) {
	if r.left == 0 {
		return io.EOF
	}
	var frame [framing]byte
	if err := r.fill(frame[:]); err != nil {
		return err
	}
	kind, size := blockKind(frame[0]), int64(binary.BigEndian.Uint32(frame[1:]))
	if size > min(r.left, 2*maxBlockSize) {
		return errCutShort
	}
	r.packed = slices.Grow(r.packed[:0], int(size))[:size]
	if err := r.fill(r.packed); err != nil {
		return err
	}
	if blockSum(kind, r.packed) != binary.BigEndian.Uint32(frame[5:]) {
		return errors.New("a block does not match its checksum")
	}
	if kind < r.kind || kind > inFlightBlock || (kind == headBlock) != (r.kind == 0) || kind == 0 {
		return fmt.Errorf("a block of kind %d follows one of kind %d", kind, r.kind)
	}
	if r.decoder == nil {
		// With a concurrency of one and no stream it starts no goroutine.
		if r.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize)); err != nil {
			return err
		}
	}
	r.kind = kind
	if r.data, err = r.decoder.DecodeAll(r.packed, r.data[:0]); err != nil {
		return fmt.Errorf("a block does not decompress: %v", err) //nolint:errorlint // it must not pass for io.EOF
	}
	return nil
}

func (r *blockReader) fill(buffer []byte) error {
	if r.left -= int64(len(buffer)); r.left < 0 {
		return errCutShort
	}
	_, err := io.ReadFull(r.source, buffer)
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		return errCutShort
	}
	return err
}

package sorted

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"
)

// A run is a stretch of a spool's file with entries in key order. Each of its blocks follows a u32 length and a u32 CRC.
type run struct{ start, end int64 }

const (
	runBlockSize = 16 << 10
	runFraming   = 8
)

var errSpool = errors.New("a temporary file was changed or damaged while in use")

type runWriter struct {
	file    *os.File
	run     run
	encoder Encoder
	framed  []byte
}

func (w *runWriter) add(key, value []byte) error {
	if w.encoder.Add(key, value); len(w.encoder.Block) < runBlockSize {
		return nil
	}
	return w.flush()
}

func (w *runWriter) flush() error {
	block := w.encoder.Block
	if len(block) == 0 {
		return nil
	}
	w.framed = binary.BigEndian.AppendUint32(w.framed[:0], uint32(len(block)))
	w.framed = append(binary.BigEndian.AppendUint32(w.framed, crc32.ChecksumIEEE(block)), block...)
	n, err := w.file.WriteAt(w.framed, w.run.end)
	w.run.end, w.encoder.Block = w.run.end+int64(n), block[:0]
	return err
}

type runReader struct {
	Decoder
	file   *os.File
	left   run
	buffer []byte
	age    int // later runs are younger
}

// next moves to the next entry, or returns io.EOF.
func (r *runReader) next() error {
	if len(r.Block) == 0 {
		if err := r.load(); err != nil {
			return err
		}
	}
	return r.Next()
}

func (r *runReader) load() error {
	if r.left.start == r.left.end {
		return io.EOF
	}
	var frame [runFraming]byte
	_, err := r.file.ReadAt(frame[:], r.left.start)
	size := int64(binary.BigEndian.Uint32(frame[:]))
	if err == nil && size <= r.left.end-r.left.start {
		r.buffer = slices.Grow(r.buffer[:0], int(size))[:size]
		_, err = r.file.ReadAt(r.buffer, r.left.start+runFraming)
	}
	if errors.Is(err, io.EOF) || err == nil && crc32.ChecksumIEEE(r.buffer) != binary.BigEndian.Uint32(frame[4:]) {
		return errSpool
	}
	r.Block, r.left.start = r.buffer, r.left.start+runFraming+size
	return err
}

// before puts the youngest of equal keys first.
func (r *runReader) before(other *runReader) bool {
	order := bytes.Compare(r.Key, other.Key)
	return order < 0 || order == 0 && r.age < other.age
}

// merge calls each with the latest entry of every key in some runs, deletions included.
func merge(file *os.File, runs []run, each func(key, value []byte) error) error {
	var heap []*runReader
	for i, left := range runs {
		r := &runReader{file: file, left: left, age: len(runs) - i}
		if err := r.next(); err == nil {
			heap = append(heap, r)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
	}
	for i := len(heap) / 2; i >= 0; i-- {
		sink(heap, i)
	}
	for last := []byte(nil); len(heap) > 0; sink(heap, 0) {
		r := heap[0]
		if !bytes.Equal(r.Key, last) {
			if err := each(r.Key, r.Value); err != nil {
				return err
			}
			last = append(last[:0], r.Key...)
		}
		if err := r.next(); errors.Is(err, io.EOF) {
			heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
		} else if err != nil {
			return err
		}
	}
	return nil
}

// sink is heap.Fix without its three calls through an interface for each step.
func sink(heap []*runReader, i int) {
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

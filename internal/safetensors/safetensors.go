// Package safetensors reads and lays out the safetensors container. Unlike the
// published Go module it reads one tensor at a time, so a reader pays only for the
// tensors it wants, and it lays a file out without copying the values.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"unsafe"
)

const (
	// MaxHeader is the longest header accepted, in bytes. A large model's is under 1 MiB.
	MaxHeader = 16 << 20

	// MaxRank is the most axes that a tensor may have.
	MaxRank = 8

	metadataKey = "__metadata__"
)

// ErrForeign marks a file that is not in the safetensors format.
var ErrForeign = errors.New("not a safetensors file")

// Tensor is a row-major array.
type Tensor struct {
	Shape []int
	Data  []float32
}

// Bytes returns the values as stored, without a copy. Every supported processor is little-endian.
func (t Tensor) Bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(t.Data))), 4*len(t.Data))
}

// Elements returns the number of values in an array of the given shape. It reports
// false for a negative size, too many axes or a count too large to address.
func Elements(shape []int) (int, bool) {
	n := 1
	for _, size := range shape {
		if size < 0 || size > 0 && n > math.MaxInt/16/size {
			return 0, false
		}
		n *= size
	}
	return n, len(shape) <= MaxRank
}

// Entry describes one stored tensor.
type Entry struct {
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// Layout returns the pieces of a file that holds the tensors in name order.
// The pieces share memory with the tensors.
func Layout(tensors map[string]Tensor, metadata map[string]string) ([][]byte, error) {
	header := map[string]any{metadataKey: metadata}
	pieces := make([][]byte, 1, 1+len(tensors))
	var offset int64
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		t := tensors[name]
		if n, ok := Elements(t.Shape); !ok || n != len(t.Data) {
			return nil, fmt.Errorf("tensor %s has shape %v but %d values", name, t.Shape, len(t.Data))
		}
		end := offset + 4*int64(len(t.Data))
		header[name] = Entry{"F32", append([]int{}, t.Shape...), [2]int64{offset, end}}
		pieces = append(pieces, t.Bytes())
		offset = end
	}
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	text = append(text, bytes.Repeat([]byte{' '}, -len(text)&7)...) // aligns the values
	if len(text) > MaxHeader {
		return nil, fmt.Errorf("the header takes %d bytes; the limit is %d", len(text), MaxHeader)
	}
	pieces[0] = append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
	return pieces, nil
}

// Reader gives the tensors of one file.
type Reader struct {
	Metadata map[string]string
	Entries  map[string]Entry
	values   *io.SectionReader
}

// NewReader reads the header of a file of the given size. It checks that the
// tensors tile the rest exactly, so that reading them all takes no more memory than the file.
func NewReader(file io.ReaderAt, size int64) (*Reader, error) {
	text, err := readHeader(file, size)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, fmt.Errorf("the header is damaged: %w", err)
	}
	start := 8 + int64(len(text))
	r := &Reader{Entries: map[string]Entry{}, values: io.NewSectionReader(file, start, size-start)}
	for name, field := range fields {
		if name == metadataKey {
			err = json.Unmarshal(field, &r.Metadata)
		} else {
			var e Entry
			err = json.Unmarshal(field, &e)
			r.Entries[name] = e
		}
		if err != nil {
			return nil, fmt.Errorf("the header is damaged at %.100q: %w", name, err)
		}
	}
	return r, r.checkTiling()
}

func readHeader(file io.ReaderAt, size int64) ([]byte, error) {
	var start [9]byte
	if size < int64(len(start)) {
		return nil, fmt.Errorf("the file is truncated: it has only %d bytes", size)
	}
	if _, err := file.ReadAt(start[:], 0); err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case start[8] != '{':
		return nil, ErrForeign
	case length > MaxHeader:
		return nil, fmt.Errorf("the header claims %d bytes; the limit is %d", length, MaxHeader)
	case int64(length) > size-8:
		return nil, fmt.Errorf("the file is truncated: it has %d bytes, and its header alone needs %d", size, length+8)
	}
	text := make([]byte, length)
	_, err := file.ReadAt(text, 8)
	return text, err
}

func (r *Reader) checkTiling() error {
	entries := slices.SortedFunc(maps.Values(r.Entries), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Offsets[0], b.Offsets[0]), cmp.Compare(a.Offsets[1], b.Offsets[1]))
	})
	var end int64
	for _, e := range entries {
		if e.Offsets[0] != end || e.Offsets[1] < end {
			return errors.New("the header is damaged: tensors overlap or leave a gap")
		}
		end = e.Offsets[1]
	}
	switch size := r.values.Size(); {
	case size < end:
		return fmt.Errorf("the file is truncated: %d bytes are missing", end-size)
	case size > end:
		return fmt.Errorf("the file is damaged: %d bytes follow the last tensor", size-end)
	}
	return nil
}

// Tensor reads one F32 or I64 tensor, as float32.
func (r *Reader) Tensor(name string) (Tensor, error) {
	e, ok := r.Entries[name]
	if !ok {
		return Tensor{}, fmt.Errorf("there is no tensor %s", name)
	}
	width := map[string]int{"F32": 4, "I64": 8}[e.DType]
	if width == 0 {
		return Tensor{}, fmt.Errorf("tensor %s has type %.20q; expected F32 or I64", name, e.DType)
	}
	length := e.Offsets[1] - e.Offsets[0]
	n, ok := Elements(e.Shape)
	if !ok || e.Shape == nil || int64(n*width) != length {
		return Tensor{}, fmt.Errorf("tensor %s is damaged: its shape does not fit its %d bytes", name, length)
	}
	t := Tensor{Shape: e.Shape, Data: Zeros(n)}
	stored := io.NewSectionReader(r.values, e.Offsets[0], length)
	if e.DType == "F32" {
		_, err := io.ReadFull(stored, t.Bytes())
		return t, err
	}
	integers := make([]int64, n)
	err := binary.Read(stored, binary.LittleEndian, integers)
	for i, v := range integers {
		t.Data[i] = float32(v)
	}
	return t, err
}

// Zeros returns n elements that a device can compute in. It may read a vector's length past their end.
func Zeros(n int) []float32 {
	const vector = 16
	return make([]float32, n, n+vector)
}

// Package checkpoint stores a model, and optionally its training state, in one
// safetensors file, and manages the checkpoints of a run folder.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/syrinx-tts/syrinx/internal/atomicfile"
	"github.com/syrinx-tts/syrinx/internal/safetensors"
)

const (
	// Version is the format that Write produces and the newest that Read accepts.
	Version = 1

	// MaxSize is the largest model file accepted, in bytes. HiFi-GAN with its
	// discriminators and both optimisers takes 1 GB.
	MaxSize = 8 << 30

	// OptimizerPrefix starts the name of every tensor that only training needs.
	OptimizerPrefix = "optimizer."
)

// Keys of the file's metadata.
const (
	versionKey    = "syrinx_format"
	stepKey       = "step"
	configKey     = "config"
	stateKey      = "state"
	symbolsKey    = "symbols"
	speakersKey   = "speakers"
	melMeanKey    = "mel_mean"
	melStdKey     = "mel_std"
	tensorSumsKey = "tensor_checksums"
	headerSumKey  = "checksum"
)

// ErrDamaged matches the errors of files that were cut short or altered.
var ErrDamaged = errors.New("use another checkpoint or copy the file again")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Tensor is a shape and its row-major float32 values.
type Tensor = safetensors.Tensor

// File is the content of a checkpoint.
type File struct {
	Tensors  map[string]Tensor
	Step     int
	Config   json.RawMessage
	Symbols  []string // in id order
	Speakers []string // in id order
	// MelMean and MelStd hold a value per band for mean-variance features, and are nil otherwise.
	MelMean, MelStd []float32
	State           json.RawMessage // the trainer's counters
}

// Filter picks tensors by name. A nil Filter picks all.
type Filter func(name string) bool

// Weights is the Filter that leaves out the optimiser's state.
func Weights(name string) bool { return !strings.HasPrefix(name, OptimizerPrefix) }

// encodedFields lists the metadata that is stored as JSON.
func (f *File) encodedFields(tensorSums *map[string]uint32) map[string]any {
	return map[string]any{
		stepKey: &f.Step, symbolsKey: &f.Symbols, speakersKey: &f.Speakers,
		melMeanKey: &f.MelMean, melStdKey: &f.MelStd, tensorSumsKey: tensorSums,
	}
}

// Write saves f atomically. Equal contents give equal bytes.
func Write(path string, f *File) error {
	staged, err := Stage(path, f)
	if err != nil {
		return err
	}
	return staged.Commit()
}

// Stage is the part of Write that reads f. Commit the result.
func Stage(path string, f *File) (*atomicfile.File, error) {
	pieces, err := f.layout()
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, err)
	}
	return atomicfile.Stage(path, pieces...)
}

func (f *File) layout() ([][]byte, error) {
	sums := make(map[string]uint32, len(f.Tensors))
	for name, t := range f.Tensors {
		sums[name] = tensorSum(t)
	}
	metadata := map[string]string{
		versionKey: strconv.Itoa(Version),
		// The header is JSON, which would alter invalid UTF-8 after it has been summed.
		configKey: strings.ToValidUTF8(string(f.Config), "\uFFFD"),
		stateKey:  strings.ToValidUTF8(string(f.State), "\uFFFD"),
	}
	for key, field := range f.encodedFields(&sums) {
		text, err := json.Marshal(field)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		metadata[key] = string(text)
	}
	metadata[headerSumKey] = headerSum(metadata)
	return safetensors.Layout(f.Tensors, metadata)
}

// tensorSum covers the shape and the values. Each tensor has its own so that
// a reader can verify what it picks without touching the rest.
func tensorSum(t Tensor) uint32 {
	return crc32.Update(crc32.Checksum(fmt.Append(nil, t.Shape), castagnoli), castagnoli, t.Bytes())
}

// headerSum covers all other metadata, the tensors' names and sums included.
func headerSum(metadata map[string]string) string {
	sum := crc32.New(castagnoli)
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if key != headerSumKey {
			fmt.Fprintf(sum, "%s\x00%s\x00", key, metadata[key])
		}
	}
	return fmt.Sprintf("crc32c:%08x", sum.Sum32())
}

// Read loads the metadata and the tensors that keep picks, and verifies their checksums.
func Read(path string, keep Filter) (*File, error) {
	file, size, err := OpenBounded(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader, err := safetensors.NewReader(file, size)
	if errors.Is(err, safetensors.ErrForeign) {
		return nil, fmt.Errorf("%s is not a Syrinx checkpoint: %w; %w", path, err, ErrDamaged)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; %w", path, err, ErrDamaged)
	}
	if err := checkVersion(reader.Metadata); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f, err := decode(reader, keep)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; %w", path, err, ErrDamaged)
	}
	return f, nil
}

// OpenBounded opens a regular file of at most MaxSize bytes and returns its size.
func OpenBounded(path string) (*os.File, int64, error) {
	info, err := os.Stat(path) // before opening, which would block on a pipe
	switch {
	case err != nil:
		return nil, 0, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return nil, 0, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > MaxSize:
		return nil, 0, fmt.Errorf("%s has %d bytes; the limit is %d GiB", path, info.Size(), MaxSize>>30)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

func checkVersion(metadata map[string]string) error {
	text, ok := metadata[versionKey]
	if _, summed := metadata[tensorSumsKey]; !ok && !summed {
		return errors.New("this safetensors file is not a Syrinx checkpoint: its metadata has no " + versionKey)
	}
	if version, _ := strconv.Atoi(text); version > Version {
		return fmt.Errorf("the checkpoint has format %d and this program reads up to %d; update Syrinx", version, Version)
	}
	return nil
}

func decode(reader *safetensors.Reader, keep Filter) (*File, error) {
	metadata := reader.Metadata
	if metadata[headerSumKey] != headerSum(metadata) {
		return nil, errors.New("the header is damaged: its checksum does not match")
	}
	f := &File{Tensors: map[string]Tensor{}, Config: raw(metadata[configKey]), State: raw(metadata[stateKey])}
	var sums map[string]uint32
	for key, field := range f.encodedFields(&sums) {
		if err := json.Unmarshal([]byte(metadata[key]), field); err != nil {
			return nil, fmt.Errorf("the header is damaged at %s: %w", key, err)
		}
	}
	names := slices.Sorted(maps.Keys(sums))
	if !slices.Equal(names, slices.Sorted(maps.Keys(reader.Entries))) {
		return nil, errors.New("the header is damaged: its tensors are not those that were saved")
	}
	for _, name := range names {
		if keep != nil && !keep(name) {
			continue
		}
		t, err := reader.Tensor(name)
		if err != nil {
			return nil, err
		}
		if tensorSum(t) != sums[name] {
			return nil, fmt.Errorf("tensor %s is damaged: its checksum does not match", name)
		}
		f.Tensors[name] = t
	}
	return f, nil
}

func raw(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

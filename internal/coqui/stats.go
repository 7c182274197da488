package coqui

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
)

const (
	npyMagic     = "\x93NUMPY"
	maxStatsFile = 16 << 20 // real ones take under 20 KiB
)

// featureKeys are the audio settings that change a mel before it is normalised.
const featureKeys = `fft_size win_length hop_length preemphasis mel_fmin mel_fmax
	log_func spec_gain do_amp_to_db_mel do_sound_norm do_rms_norm db_level`

var errNotStats = errors.New("not a statistics file: expected the scale_stats.npy of compute_statistics.py, with mel_mean and mel_std")

// Stats is the content of scale_stats.npy that mel features need.
type Stats struct {
	MelMean, MelStd []float32
	audio           map[string]any // the settings that they were measured under
}

// ReadStats reads a statistics file and checks that it was made with the same feature
// settings as audio, the decoded audio block: any value that marshals to Coqui's keys.
func ReadStats(path string, audio any) (*Stats, error) {
	return readFile(path, func(file io.ReaderAt, size int64) (*Stats, error) {
		stats, err := readStats(file, size)
		if err != nil {
			return nil, err
		}
		return stats, stats.check(audio)
	})
}

func readStats(file io.ReaderAt, size int64) (*Stats, error) {
	// Magic, two version bytes and the header's length, which takes two bytes in version 1 and four later.
	var start [12]byte
	if _, err := file.ReadAt(start[:], 0); err != nil || string(start[:6]) != npyMagic || size > maxStatsFile {
		return nil, errNotStats
	}
	offset := 12 + int64(le.Uint32(start[8:]))
	if start[6] == 1 {
		offset = 10 + int64(le.Uint16(start[8:]))
	}
	array, err := newUnpickler(io.NewSectionReader(file, offset, max(size-offset, 0))).load()
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", errNotStats, err)
	}
	_, data, _ := numpyArray(array)
	if len(sequence(data)) != 1 {
		return nil, errNotStats
	}
	return statsOf(sequence(data)[0])
}

func statsOf(record any) (*Stats, error) {
	mean, okMean := vector(field(record, "mel_mean"), maxVector)
	std, okStd := vector(field(record, "mel_std"), maxVector)
	if !okMean || !okStd || len(mean) != len(std) {
		return nil, errNotStats
	}
	for band := range mean {
		if sum := float64(mean[band] + std[band]); math.IsNaN(sum) || math.IsInf(sum, 0) || std[band] <= 0 {
			return nil, fmt.Errorf("band %d has mean %g and deviation %g; expected finite values and a deviation above 0",
				band, mean[band], std[band])
		}
	}
	stats := &Stats{MelMean: mean, MelStd: std}
	settings, err := toJSON(field(record, "audio_config"))
	if err == nil && settings != nil {
		err = json.Unmarshal(settings, &stats.audio)
	}
	return stats, err
}

func (s *Stats) check(audio any) error {
	var live map[string]any
	text, err := json.Marshal(audio)
	if err == nil {
		err = json.Unmarshal(text, &live)
	}
	if err != nil {
		return err
	}
	var differences []string
	if bands, ok := live["num_mels"].(float64); ok && int(bands) != len(s.MelMean) {
		differences = append(differences, fmt.Sprintf("audio.num_mels %d (the config has %v)", len(s.MelMean), bands))
	}
	for key := range strings.FieldsSeq(featureKeys) {
		then, now := setting(s.audio, key), setting(live, key)
		if then != nil && now != nil && !reflect.DeepEqual(then, now) {
			differences = append(differences, fmt.Sprintf("audio.%s %.40s (the config has %v)", key, fmt.Sprint(then), now))
		}
	}
	if len(differences) > 0 {
		return fmt.Errorf("these statistics were made with %s; use the same settings, or the statistics that belong to this config",
			strings.Join(differences, ", "))
	}
	return nil
}

// setting returns a key's value with Coqui's shorthands spelt out, or nil if it is unknown.
func setting(audio map[string]any, key string) any {
	value, present := audio[key]
	rate, _ := audio["sample_rate"].(float64)
	switch {
	case key == "mel_fmax" && present && value == nil && rate > 0:
		return rate / 2
	case key == "db_level" && audio["do_rms_norm"] != true:
		return nil
	}
	return value
}

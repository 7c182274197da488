package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/syrinx-tts/syrinx/audio"
)

const rate, hop, mels, spokenFrames = 22050, 256, 80, 800

// A GPU launches its first run kernel by kernel, and captures the second.
const warmUp = 2

func (b *bench) baseline(w workload, job, mode string) (r result, err error) {
	output, _, err := b.execute(b.python, "bench/torch_baseline.py", job, w.model, "--mode", mode, "--r", fmt.Sprint(w.r), "--runs", fmt.Sprint(b.runs))
	if err != nil {
		return r, fmt.Errorf("%w\nThe baseline needs PyTorch; name a Python that has it with PYTHON=", err)
	}
	return r, json.Unmarshal(output, &r)
}

// training returns the flags of a run of so many steps on clips of noise, in a new folder.
func (b *bench) training(w workload, steps int) ([]string, error) {
	batch, symbols, frames := b.batch(w)*b.workers, 100, 400
	if b.gpu {
		symbols, frames = 160, 800
	}
	if batch == 0 {
		return nil, errors.New("it is timed only on a GPU")
	}
	corpus := filepath.Join(b.dir, w.name+"-corpus")
	settings := []string{"data_path=" + corpus, fmt.Sprint("seq_len=", w.samples), "steps_to_start_discriminator=0"}
	if w.samples == 0 {
		settings = []string{fmt.Sprintf(`datasets=[{"path": %q}]`, corpus), fmt.Sprint("r=", w.r), "gradual_training=[]", "tail_steps=0",
			fmt.Sprint("max_decoder_steps=", spokenFrames)}
	}
	args := []string{"--config", "recipes/ljspeech/" + w.recipe, "--workers", fmt.Sprint(b.workers), "--steps", fmt.Sprint(steps), "--out", b.folder(w)}
	for _, setting := range append(settings, fmt.Sprint("global_batch_size=", batch), "run_eval=false", "test_delay_epochs=1000", "audio.do_trim_silence=false") {
		args = append(args, "--set", setting)
	}
	return args, errors.Join(os.RemoveAll(b.folder(w)), writeCorpus(corpus, batch, symbols, frames))
}

// train takes step_ms from a real run, with data loading and logging.
func (b *bench) train(w workload, flags ...string) (r result, err error) {
	args, err := b.training(w, warmUp+b.runs)
	if err != nil {
		return r, err
	}
	if _, r.PeakMiB, err = b.execute("bin/distribute", append(args, flags...)...); err != nil {
		return r, err
	}
	lines, err := os.ReadFile(filepath.Join(b.folder(w), "metrics.jsonl"))
	if err != nil {
		return r, err
	}
	var times []float64
	for line := range bytes.Lines(lines) {
		var step struct {
			Milliseconds float64 `json:"step_ms"`
		}
		if err := json.Unmarshal(line, &step); err != nil {
			return r, err
		}
		times = append(times, step.Milliseconds)
	}
	r.Milliseconds = median(times[warmUp:])
	return r, json.Unmarshal(bytes.Split(lines, []byte("\n"))[warmUp], &r.metrics)
}

func (b *bench) folder(w workload) string { return filepath.Join(b.dir, w.name) }

// synthesis returns the arguments with which tts runs a trained model: a vocoder on 800 frames, or Tacotron2 on 160 symbols.
func (b *bench) synthesis(w workload) ([]string, error) {
	in, out := filepath.Join(b.dir, "mel.npy"), filepath.Join(b.dir, "out.wav")
	if w.samples == 0 {
		return []string{"--model_path", b.folder(w), "--text", text(160), "--out_path", out}, nil
	}
	return []string{"vocode", "--vocoder_path", b.folder(w), in, out}, audio.WriteMel(in, noiseMel())
}

// vocode times the whole command, from its start to the written file.
func (b *bench) vocode(w workload) (r result, err error) {
	args, err := b.synthesis(w)
	if err != nil {
		return r, err
	}
	var times []float64
	for range 1 + b.runs {
		start := time.Now()
		if _, r.PeakMiB, err = b.execute("bin/tts", args...); err != nil {
			return r, err
		}
		times = append(times, time.Since(start).Seconds()*1000)
	}
	r.Milliseconds = median(times[1:])
	return r, nil
}

// text has so many symbols, with its end symbol.
func text(symbols int) string { return strings.Repeat("abcdefghij", symbols)[:symbols-1] }

// writeCorpus makes clips of so many symbols and frames.
func writeCorpus(dir string, clips, symbols, frames int) error {
	if err := os.MkdirAll(filepath.Join(dir, "wavs"), 0o777); err != nil {
		return err
	}
	var manifest strings.Builder
	for i := range clips {
		fmt.Fprintf(&manifest, "%d|%s\n", i, text(symbols))
		if err := audio.WriteWAV(filepath.Join(dir, "wavs", fmt.Sprint(i, ".wav")), noise((frames-1)*hop, i), rate, audio.PCM16); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "metadata.csv"), []byte(manifest.String()), 0o666)
}

func noiseMel() audio.Spectrogram {
	return audio.Spectrogram{Frames: spokenFrames, Bands: mels, Data: noise(spokenFrames*mels, 0)}
}

func noise(n, seed int) []float32 {
	random, data := rand.New(rand.NewPCG(uint64(seed), 0)), make([]float32, n)
	for i := range data {
		data[i] = float32(0.1 * random.NormFloat64())
	}
	return data
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

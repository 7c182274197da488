package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/synth"
)

// record speaks each prompt of the script into its file.
func record(ctx context.Context, c *cli.Command, script *synth.Script, rate int, paths []string) error {
	recorders := []*recorder{{paths: paths, rate: rate, format: sampleFormat(c)}}
	var piped string
	if c.Bool("pipe_out") && !isStdout(paths[0]) {
		// A WAV's header is written last, and --out_path may be a device that cannot be read back.
		dir, err := os.MkdirTemp("", "syrinx-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		piped = filepath.Join(dir, "piped.wav")
		recorders = append(recorders, &recorder{paths: []string{piped}, rate: rate, format: sampleFormat(c)})
	}
	for _, r := range recorders {
		defer r.abort()
	}
	report, samples := progress("files"), 0
	err := script.Speak(ctx, c.Uint64("seed"), func(s synth.Sentence) (err error) {
		report(s.Prompt, len(paths))
		samples += len(s.Samples)
		if s.Warning != "" {
			warn(s.Warning)
		}
		for _, r := range recorders {
			err = errors.Join(err, r.add(s))
		}
		return err
	})
	if errors.Is(err, synth.ErrStepLimit) {
		err = fmt.Errorf("%w\nThe audio was written, but these sentences are cut short or garbled. "+
			"Try another --seed; if the voice has not learnt to align, train it further", err)
	} else if err != nil {
		return err
	}
	written := paths[0]
	if len(paths) > 1 {
		written = fmt.Sprintf("%d files in %s", len(paths), cmp.Or(c.String("out_path"), defaultOutput))
	}
	fmt.Fprintf(os.Stderr, "Wrote %.1f s of speech to %s\n", float64(samples)/float64(rate), written)
	if piped != "" {
		err = errors.Join(err, moveToStdout(piped))
	}
	return err
}

// A recorder writes sentences to their prompts' files. Each appears whole or not at all.
type recorder struct {
	paths  []string
	rate   int
	format audio.Format
	wav    *audio.Writer // nil between prompts
}

func (r *recorder) add(s synth.Sentence) (err error) {
	if r.wav == nil {
		if r.wav, err = audio.CreateWAV(r.paths[s.Prompt], r.rate, r.format); err != nil {
			return err
		}
	}
	if err := r.wav.Write(s.Samples); err != nil || !s.Last {
		return err
	}
	err, r.wav = r.wav.Commit(), nil
	return err
}

func (r *recorder) abort() {
	if r.wav != nil {
		r.wav.Abort()
	}
}

func isStdout(path string) bool {
	file, errFile := os.Stat(path)
	stdout, errStdout := os.Stdout.Stat()
	return errFile == nil && errStdout == nil && os.SameFile(file, stdout)
}

// moveToStdout first removes the file with its folder, since a reader that quits early ends this process.
func moveToStdout(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.RemoveAll(filepath.Dir(path)); err != nil {
		return err
	}
	_, err = io.Copy(os.Stdout, file)
	return err
}

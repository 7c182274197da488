// Demo runs the whole pipeline in a few minutes on a CPU. It joins ten recorded
// digits into a corpus, trains a small Tacotron2 and a small vocoder on it with
// distribute, and has tts speak a number that is not in the corpus.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/internal/device"
)

// unseenNumber is what the trained voice says.
const unseenNumber = "31415"

// The lengths of the runs. The configs' learning rates are scheduled for them.
const voiceSteps, vocoderSteps = 800, 4000

func main() {
	command.Main(&cli.Command{
		Name:  "syrinx-demo",
		Usage: "train a small voice on ten recorded digits, and have it say a new number",
		UsageText: command.Usage("syrinx-demo [options]\nEverything is written to "+outDir+", in place of an earlier demo's output.",
			"syrinx-demo", "syrinx-demo --device cuda"),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "bin", Usage: "the `DIR` that holds distribute and tts (default: beside this program, else bin/, else the PATH)"},
			&cli.StringFlag{Name: "device", Value: device.CPU, Usage: "`cpu`, or cuda to use every GPU"},
		},
		Action: start,
	}, os.Args)
}

func start(_ context.Context, c *cli.Command) error {
	if c.Args().Present() {
		return fmt.Errorf("unexpected argument %q; see syrinx-demo --help", c.Args().First())
	}
	d, err := newDemo(os.Stdout, c.String("bin"), c.String("device"))
	if err != nil {
		return err
	}
	return d.run()
}

type demo struct {
	out                      io.Writer
	distribute, tts          string // paths
	device                   string
	voiceSteps, vocoderSteps int
}

func newDemo(out io.Writer, bin, deviceName string) (d demo, err error) {
	if deviceName != device.CPU && deviceName != device.CUDA {
		return d, fmt.Errorf("--device is %q; use cpu or cuda", deviceName)
	}
	d = demo{out: out, device: deviceName, voiceSteps: voiceSteps, vocoderSteps: vocoderSteps}
	if d.distribute, err = findCommand("distribute", bin); err != nil {
		return d, err
	}
	d.tts, err = findCommand("tts", bin)
	return d, err
}

func (d demo) run() error {
	began := time.Now()
	stages := []struct {
		title string
		do    func() error
	}{
		{"Join ten recorded digits into a corpus", d.buildCorpus},
		{"Train Tacotron2, which turns text into a spectrogram", d.trainVoice},
		{"Train a vocoder, which turns a spectrogram into sound", d.trainVocoder},
		{"Say " + unseenNumber + ", which is not in the corpus", d.speak},
	}
	for i, stage := range stages {
		fmt.Fprintf(d.out, "== %d/%d  %s\n", i+1, len(stages), stage.title)
		if err := stage.do(); err != nil {
			return err
		}
		fmt.Fprintln(d.out)
	}
	fmt.Fprintf(d.out, "Done in %v. For another number, change the last command's --text; keep spaces between the digits.\nListen to %s\n",
		time.Since(began).Round(time.Second), speechFile)
	return nil
}

func (d demo) buildCorpus() error {
	if err := prepareFolder(); err != nil {
		return err
	}
	if err := writeCorpus(corpusDir, corpusNumbers(unseenNumber)); err != nil {
		return err
	}
	fmt.Fprintf(d.out, "%d clips of %d to %d digits are in %s. Speech by Allison Smith, CC BY-SA 3.0.\n", corpusSize, shortest, longest, corpusDir)
	return nil
}

func (d demo) trainVoice() error   { return d.train("tacotron", voiceDir, d.voiceSteps) }
func (d demo) trainVocoder() error { return d.train("vocoder", vocoderDir, d.vocoderSteps) }

func (d demo) train(script, dir string, steps int) error {
	words := []string{
		d.distribute, "--script", script, "--config", configDir + "/" + script + ".json",
		"--out", dir, "--steps", strconv.Itoa(steps), "--device", d.device,
	}
	if d.device == device.CPU {
		words = append(words, "--workers", "2")
	}
	return execute(d.out, words...)
}

func (d demo) speak() error {
	return execute(d.out, d.tts, "--text", spaced(unseenNumber),
		"--model_path", voiceDir, "--vocoder_path", vocoderDir, "--out_path", speechFile, "--device", d.device)
}

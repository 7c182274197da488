package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/synth"
)

func vocodeCommand() *cli.Command {
	return &cli.Command{
		Name: "vocode", Usage: "turn a mel, or that of a recording, into audio", ArgsUsage: "IN.wav|IN.npy OUT.wav",
		UsageText: command.Usage("tts vocode --vocoder_path PATH [options] IN.wav|IN.npy OUT.wav",
			"tts vocode --vocoder_path runs/vocoder speech.wav copy.wav"),
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "vocoder_path", Usage: "the vocoder: a checkpoint or run folder `PATH`, ours or Coqui's"},
			vocoderConfigFlag(), floatFlag(), seedFlag(),
		}, deviceFlags()...),
		Action: vocode,
	}
}

func vocode(ctx context.Context, c *cli.Command) error {
	if err := expect(c, "vocoder_path"); err != nil {
		return err
	}
	options, err := readOptions(c)
	if err != nil {
		return err
	}
	vocoder, err := synth.OpenVocoder(options)
	if err != nil {
		return err
	}
	defer vocoder.Close()
	in, out := c.Args().Get(0), c.Args().Get(1)
	mel, err := readMel(vocoder.Processor(), in)
	if err != nil {
		return err
	}
	if err := prepareOutput(out, ".wav", in, vocoder.Path(), options.VocoderConfigPath); err != nil {
		return err
	}
	wav, err := audio.CreateWAV(out, vocoder.Processor().SampleRate(), sampleFormat(c))
	if err != nil {
		return err
	}
	defer wav.Abort()
	var peak float32
	err = vocoder.Vocode(ctx, mel, c.Uint64("seed"), func(samples []float32) error {
		for _, x := range samples {
			peak = max(peak, x, -x)
		}
		return wav.Write(samples)
	})
	if err != nil {
		return err
	}
	if peak > 1 && sampleFormat(c) == audio.PCM16 {
		warn(fmt.Sprintf("%s: the audio reaches %.3g times full scale and was clipped; --float keeps it whole", out, peak))
	}
	return wav.Commit()
}

func readMel(processor *audio.Processor, path string) (audio.Spectrogram, error) {
	if strings.EqualFold(filepath.Ext(path), ".npy") {
		return audio.ReadMel(path, processor.Bands())
	}
	return analyse(processor, path)
}

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/synth"
)

func featuresCommand() *cli.Command {
	return &cli.Command{
		Name: "features", Usage: "write a voice's teacher-forced mels of a corpus, as a vocoder's feature_path", ArgsUsage: "OUT_DIR",
		UsageText: command.Usage("tts features --model_path PATH [options] OUT_DIR",
			"tts features --model_path runs/voice --vocoder_config_path runs/vocoder/config.json mels"),
		Flags: slices.Concat(voiceFlags(), []cli.Flag{
			&cli.StringSliceFlag{Name: "set", Usage: "choose another corpus: `KEY=VALUE`, as in datasets.0.path=DIR"},
			&cli.StringFlag{Name: "vocoder_config_path", Usage: "put the mels on the scale of the vocoder config `FILE`"},
			seedFlag(),
		}, deviceFlags()),
		Action: exportFeatures,
	}
}

func exportFeatures(ctx context.Context, c *cli.Command) error {
	if err := expect(c, "model_path"); err != nil {
		return err
	}
	s, err := openVoice(c)
	if err != nil {
		return err
	}
	defer s.Close()
	dir := c.Args().First()
	written, notices, err := s.ExportMels(ctx, synth.Export{
		Dir: dir, Set: c.StringSlice("set"), VocoderConfigPath: c.String("vocoder_config_path"),
		Seed: c.Uint64("seed"), Progress: progress("mels"),
	})
	for _, notice := range notices {
		warn(notice)
	}
	if err == nil {
		fmt.Fprintf(os.Stderr, "Wrote %d mels to %s\n", written, dir)
	}
	return err
}

// progress returns a function that reports on a long job now and then, and never on a short one.
func progress(things string) func(done, total int) {
	last := time.Now()
	return func(done, total int) {
		if time.Since(last) > 5*time.Second {
			fmt.Fprintf(os.Stderr, "%d of %d %s\n", done, total, things)
			last = time.Now()
		}
	}
}

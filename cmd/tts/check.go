package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/internal/scripts"
	"github.com/syrinx-tts/syrinx/tacotron"
	"github.com/syrinx-tts/syrinx/trainer"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "list every problem of a config's corpus, and fail if training would be refused",
		UsageText: command.Usage("tts check --config FILE [OPTIONS]",
			"tts check --config recipes/ljspeech/tacotron2.json --set datasets.0.path=my_recordings",
			"tts check --config runs/voice/config.json --model_path runs/voice"),
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "config", Usage: "the `FILE` that a Tacotron2 or a vocoder would be trained with"},
			&cli.StringSliceFlag{Name: "set", Usage: "override a config key: `KEY=VALUE`, as in datasets.0.path=DIR"},
			&cli.StringFlag{Name: "model_path", Usage: "also rank the clips by how badly the voice at `PATH` aligns them"},
			&cli.UintFlag{Name: "worst", Value: 20, Usage: "show the `N` worst of that ranking"},
			speakersFlag(),
		}, deviceFlags()),
		Action: checkCorpus,
	}
}

func checkCorpus(ctx context.Context, c *cli.Command) error {
	if err := expect(c, "config"); err != nil {
		return err
	}
	options := trainer.Options{ConfigPath: c.String("config"), Set: c.StringSlice("set")}
	recipe, err := trainer.Check(ctx, scripts.ByModel, options, report{progress("clips")})
	if err != nil {
		return err
	}
	fmt.Println("Training can start.")
	if !c.IsSet("model_path") {
		return nil
	}
	config, ok := recipe.(*tacotron.Config)
	if !ok {
		return errors.New("--model_path ranks transcripts, which a vocoder does not read; give a Tacotron2 config")
	}
	return rankClips(ctx, c, config)
}

// report prints a check's findings.
type report struct{ progress func(done, total int) }

func (report) Noticef(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func (r report) Count(_ string, done, total int) { r.progress(done, total) }

func rankClips(ctx context.Context, c *cli.Command, config *tacotron.Config) error {
	s, err := openVoice(c)
	if err != nil {
		return err
	}
	defer s.Close()
	fits, err := s.Rank(ctx, config.Datasets, progress("clips ranked"))
	if err != nil {
		return err
	}
	// Below this, the typical transcript helps too little for a wrong one to stand out.
	const aligned = 0.02
	typical := fits[len(fits)/2].Score
	if typical < aligned {
		warn("this voice hardly reads its text yet, so the ranking means little; train it until attention has formed")
	}
	fmt.Printf("\nThe worst aligned of %d clips. A typical one scores %.3f, and a wrong transcript far less.\n", len(fits), typical)
	for _, fit := range fits[:min(c.Uint("worst"), uint(len(fits)))] {
		fmt.Printf("%7.3f  %s: %s\n", fit.Score, fit.Place(), fit.Text)
	}
	return nil
}

package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/checkpoint"
	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/internal/modelfile"
)

func convertCommand() *cli.Command {
	return &cli.Command{
		Name: "convert", Usage: "write any model as one self-contained file", ArgsUsage: "MODEL OUT.safetensors",
		UsageText: command.Usage("tts convert [options] MODEL OUT.safetensors",
			"tts convert runs/voice voice.safetensors",
			"tts convert --config_path coqui/config.json coqui/model_file.pth voice.safetensors"),
		Flags: []cli.Flag{
			configFlag(), speakersFlag(),
			&cli.BoolFlag{Name: "training_state", Usage: "keep the optimiser's state, which only further training needs"},
		},
		Action: convert,
	}
}

func convert(_ context.Context, c *cli.Command) error {
	if err := expect(c); err != nil {
		return err
	}
	out, config := c.Args().Get(1), c.String("config_path")
	model, err := modelfile.Open(c.Args().First(), modelfile.Options{
		ConfigPath: config, SpeakersPath: c.String("speakers_file_path"), Optimizer: c.Bool("training_state"), Warn: warn,
	})
	if err != nil {
		return err
	}
	if err := prepareOutput(out, checkpoint.Extension, model.Path, config); err != nil {
		return err
	}
	return checkpoint.Write(out, model.File)
}

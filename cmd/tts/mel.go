package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/synth"
)

func melCommand() *cli.Command {
	return &cli.Command{
		Name: "mel", Usage: "write a recording's mel spectrogram, as float32 [bands, frames]", ArgsUsage: "IN.wav OUT.npy",
		UsageText: command.Usage("tts mel --config FILE IN.wav OUT.npy",
			"tts mel --config runs/voice/config.json speech.wav speech.npy"),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "config", Aliases: []string{"config_path"}, Usage: "the config `FILE`; only its audio block is read"},
		},
		Action: writeMel,
	}
}

func writeMel(_ context.Context, c *cli.Command) error {
	if err := expect(c, "config"); err != nil {
		return err
	}
	in, out, config := c.Args().Get(0), c.Args().Get(1), c.String("config")
	processor, err := synth.ReadAudioConfig(config)
	if err != nil {
		return err
	}
	inputs := []string{in, config}
	if stats := processor.Config().StatsPath; stats != nil {
		beside := filepath.Dir(config)
		inputs = append(inputs, *stats, filepath.Join(beside, *stats), filepath.Join(beside, filepath.Base(*stats)))
	}
	if err := prepareOutput(out, ".npy", inputs...); err != nil {
		return err
	}
	mel, err := analyse(processor, in)
	if err != nil {
		return err
	}
	return audio.WriteMel(out, mel)
}

// analyse returns the mel that training would compute for a recording.
func analyse(processor *audio.Processor, path string) (audio.Spectrogram, error) {
	sound, err := processor.Load(path)
	if err != nil {
		return audio.Spectrogram{}, err
	}
	if len(sound.Samples) == 0 {
		return audio.Spectrogram{}, fmt.Errorf("%s holds no samples", path)
	}
	if sound.Cancelling {
		warn(path + ": the channels cancel out when mixed down; keep only one of them")
	}
	return processor.Mel(sound.Samples), nil
}
